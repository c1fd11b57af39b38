//! The providers that come with Quittance. Each implements [`quittance_standins::provider::Provider`].
