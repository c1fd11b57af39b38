//! The machine that the figures came from.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fmt, fs, thread};

use anyhow::Result;

const SYNC_SAMPLES: usize = 200;

pub struct Hardware {
    cpu: String,
    cores: usize,
    fdatasync: Duration,
}

impl Hardware {
    pub fn probe(scratch: &Path) -> Result<Self> {
        Ok(Self {
            cpu: cpu_model().unwrap_or_else(|| "unknown CPU".to_owned()),
            cores: thread::available_parallelism()?.get(),
            fdatasync: median_fdatasync(scratch)?,
        })
    }
}

impl fmt::Display for Hardware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let millis = self.fdatasync.as_secs_f64() * 1e3;
        write!(f, "{}, {} cores, fdatasync {millis:.3} ms (median, after a 4 KiB append)", self.cpu, self.cores)
    }
}

fn cpu_model() -> Option<String> {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").ok()?;
    let (_, model) = cpuinfo.lines().find(|line| line.starts_with("model name"))?.split_once(':')?;
    Some(model.trim().to_owned())
}

fn median_fdatasync(scratch: &Path) -> Result<Duration> {
    let mut file = tempfile::NamedTempFile::new_in(scratch)?;
    let mut samples = Vec::with_capacity(SYNC_SAMPLES);
    for _ in 0..SYNC_SAMPLES {
        file.write_all(&[0xA5; 4096])?;
        let began = Instant::now();
        file.as_file().sync_data()?;
        samples.push(began.elapsed());
    }
    samples.sort_unstable();
    Ok(samples[SYNC_SAMPLES / 2])
}
