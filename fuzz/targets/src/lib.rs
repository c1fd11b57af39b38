//! What the targets share.

mod damage;
mod tree;

pub use damage::damaged;
pub use tree::Tree;
