//! The methods of providers, accounts and sources.

use quittance_engine::{Engine, Result, read::Page};
use quittance_standins::{connections, provider::ResourcePage};

use super::{Method, Visitor};

methods! {
    /// Lists this host's providers, with their manifests and how their dependencies stand.
    ListProviders = "runtime.connections.catalog", |engine, request: connections::ListCatalog| -> Page<connections::CatalogEntry> {
        connections::catalog(&engine, request).await
    }
    /// Checks a login with its provider, and then stores it.
    SaveAccount = "runtime.connections.accounts.save", |engine, account: connections::SaveAccount| -> connections::AccountSummary {
        connections::save_account(&engine, account).await
    }
    /// Lists accounts, without their secrets.
    ListAccounts = "runtime.connections.accounts.list", |engine, request: connections::ListAccounts| -> Page<connections::AccountSummary> {
        connections::accounts(&engine, request).await
    }
    /// Removes an account and its secret.
    DeleteAccount = "runtime.connections.accounts.delete", |engine, account: connections::DeleteAccount| -> connections::AccountSummary {
        connections::delete_account(&engine, account).await
    }
    /// Lists what an account could be connected to.
    ListResources = "runtime.connections.resources", |engine, request: connections::ListResources| -> ResourcePage {
        connections::resources(&engine, request).await
    }
    /// Says how each collected source stands.
    ListSources = "runtime.connections.status", |engine, request: connections::ListSources| -> Page<connections::SourceStatus> {
        connections::status(&engine, request).await
    }
    /// Ends a source's pause or backoff, and keeps its checkpoint.
    RetrySource = "runtime.stand_in.source.retry", |engine, request: connections::RetrySource| -> connections::SourceStatus {
        connections::retry(&engine, request).await
    }
}
