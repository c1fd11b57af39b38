//! Measures durable runtimes side by side under one closed-loop workload. Linux only: it reads `/proc`.

pub mod cell;
pub mod collecting;
pub mod contender;
pub mod contenders;
pub mod context;
pub mod disk;
pub mod driver;
pub mod events;
pub mod footprint;
pub mod hardware;
pub mod isolation;
pub mod lists;
pub mod long;
pub mod merge;
pub mod network;
pub mod report;
pub mod rss;
pub mod schedules;
pub mod subscribers;
pub mod waiting;
pub mod workload;

/// The benchmark's build folder, which also holds installed peers and the default scratch folder.
pub const TARGET_DIR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target");
