//! The Codex runner, on the real `codex app-server` with only the model replaced. `QUITTANCE_TEST_CODEX` names
//! the executable that `scripts/install-codex` installs.

mod confinement;
mod crashes;
mod embedding;
mod mock;
mod models;
mod oversight;
mod questions;
mod rig;
mod server;
mod stand_ins;
mod steering;
mod tools;
mod turns;
