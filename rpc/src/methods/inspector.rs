//! The method that leads to the inspector.

use quittance_engine::{Engine, Result};

use super::{Method, Visitor};
use crate::{SignIn, SignInCode, sign_in::issue_code};

methods! {
    /// Makes a one-time code that signs a browser in to the inspector.
    CreateSignInCode = "runtime.tokens.sign_in", |engine, request: SignIn| -> SignInCode { issue_code(&engine, request).await }
}
