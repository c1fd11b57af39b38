//! GitHub and GitLab, against fakes on loopback.

/// Runs each scenario against both services.
macro_rules! on_both {
    ($($scenario:ident),* $(,)?) => {$(
        mod $scenario {
            #[tokio::test]
            async fn github() {
                super::$scenario(super::Rig::github().await).await;
            }

            #[tokio::test]
            async fn gitlab() {
                super::$scenario(super::Rig::gitlab().await).await;
            }
        }
    )*};
}

mod accounts;
mod comments;
mod events;
mod fake;
mod faults;
mod hosted;
mod paging;
mod reads;
mod rig;
