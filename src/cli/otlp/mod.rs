//! Exports each command's span to an OpenTelemetry collector, if `quittance.toml` names one.

#[cfg(feature = "otel")]
mod exporter;
#[cfg(feature = "otel")]
mod wire;

use std::collections::BTreeMap;

#[cfg(feature = "otel")]
pub use exporter::Exporter;
use serde::Deserialize;
#[cfg(not(feature = "otel"))]
pub use unbuilt::Exporter;

/// `[otlp]`
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(feature = "otel"), allow(dead_code, reason = "it is read only to be refused"))]
pub struct Section {
    endpoint: String,
    service_name: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
}

#[cfg(not(feature = "otel"))]
mod unbuilt {
    use quittance::{Builder, Part};

    use crate::failure::{Failure, Result};

    pub struct Exporter;

    impl Exporter {
        pub fn start(section: Option<&super::Section>) -> Result<Self> {
            let message = "quittance.toml has [otlp], which needs a quittance that was built with --features otel";
            section.map_or(Ok(Self), |_| Err(Failure::new(message)))
        }

        pub async fn finish(self) {}
    }

    impl Part for Exporter {
        fn add_to(&self, builder: Builder) -> Builder {
            builder
        }
    }
}
