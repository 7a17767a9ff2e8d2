//! Finding the fastest provider and thread count for a model.

use std::time::{Duration, Instant};

use super::{Request, Session};
use crate::error::Result;
use crate::options::SessionConfig;
use crate::spec::compare::difference;
use crate::{Options, Outputs, Source, sys};

/// A float may differ from the CPU provider's by this, times one plus its size.
const TOLERANCE: f64 = 1e-3;
/// A candidate wins only if it takes at most this share of the best time so far, so that noise cannot decide.
const MARGIN: f64 = 0.97;
const ROUNDS: u32 = 7;

/// How one provider and thread count did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Candidate {
    /// The value of the `provider` option.
    pub provider: String,
    /// The value of the `threads` option.
    pub threads: usize,
    /// The median time of a run, or why the candidate was dropped. The time is scaled to be comparable with the
    /// first candidate's, however the machine's load changed meanwhile.
    pub outcome: Result<Duration, String>,
}

/// The result of [`tune`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tuning {
    /// The given options, plus the fastest choice.
    pub best: Options,
    /// Every candidate, the default first.
    pub candidates: Vec<Candidate>,
    /// The position of the fastest choice in `candidates`.
    #[doc(hidden)]
    pub best_position: usize,
}

/// Times each available provider with several thread counts on `sample`, for about `budget` in all (3 seconds
/// for none or zero, loading aside). A `provider` list or `threads` in `options` narrows the choice to that.
pub fn tune(
    source: Source<'_>,
    options: &Options,
    sample: &Request<'_>,
    budget: Option<Duration>,
) -> Result<Tuning> {
    let candidates = candidates(&SessionConfig::parse(options.clone()))?;
    let budget = budget.filter(|budget| !budget.is_zero()).unwrap_or(Duration::from_secs(3));
    let turn = budget / (2 * ROUNDS * candidates.len() as u32);
    let start = |(provider, threads): &(String, usize)| -> Result<(Options, Session, Outputs)> {
        let options = options.with_provider(provider, *threads)?;
        let session = Session::open(source, &options)?;
        let outputs = session.execute(sample)?;
        Ok((options, session, outputs))
    };
    let (mut best, mut leader, expected) = start(&candidates[0])?;
    let mut best_time = median(&mut time(&leader, sample, turn * ROUNDS)?);
    let mut outcomes = vec![Ok(best_time)];
    let mut best_position = 0;
    for (position, candidate) in candidates.iter().enumerate().skip(1) {
        let mut challenge = || {
            let (options, challenger, found) = start(candidate)?;
            for (expected, found) in expected.iter().zip(&found) {
                if let Some(difference) = difference(expected, found, TOLERANCE)? {
                    crate::error::bail!(Engine, "its outputs disagree with the CPU provider's: {difference}");
                }
            }
            // The two are timed in alternation, so that a busy machine slows both alike.
            let round = |_| {
                let leading = median(&mut time(&leader, sample, turn)?).max(Duration::from_nanos(1));
                Ok(median(&mut time(&challenger, sample, turn)?).div_duration_f64(leading))
            };
            let mut ratios = (0..ROUNDS).map(round).collect::<Result<Vec<f64>>>()?;
            let ratio = *ratios.select_nth_unstable_by(ROUNDS as usize / 2, f64::total_cmp).1;
            let challenger_time = best_time.mul_f64(ratio);
            if ratio <= MARGIN {
                (best, best_position, leader, best_time) = (options, position, challenger, challenger_time);
            }
            Ok(challenger_time)
        };
        outcomes.push(challenge().map_err(|error| error.to_string()));
    }
    let candidate = |((provider, threads), outcome)| Candidate { provider, threads, outcome };
    Ok(Tuning {
        best,
        best_position,
        candidates: candidates.into_iter().zip(outcomes).map(candidate).collect(),
    })
}

/// The providers and thread counts to try. The first, the CPU provider with the most threads, is the reference.
fn candidates(config: &SessionConfig) -> Result<Vec<(String, usize)>> {
    crate::engine::register_plugins(&config.plugins)?;
    let mut providers =
        if config.has_own_providers() { config.providers.clone() } else { crate::providers()? };
    providers.retain(|provider| provider != "cpu");
    providers.insert(0, "cpu".into());
    let counts: Vec<usize> = match config.threads {
        None => std::iter::successors(Some(sys::usable_cpus()), |&count| (count > 1).then_some(count / 2))
            .collect(),
        Some(given) => vec![given],
    };
    Ok(providers
        .iter()
        .flat_map(|provider| counts.iter().map(|&threads| (provider.clone(), threads)))
        .collect())
}

/// The times of runs over about `span`; at least one.
fn time(session: &Session, sample: &Request<'_>, span: Duration) -> Result<Vec<Duration>> {
    let (begun, mut times) = (Instant::now(), Vec::new());
    while times.is_empty() || begun.elapsed() < span {
        let start = Instant::now();
        session.execute(sample)?;
        times.push(start.elapsed());
    }
    Ok(times)
}

fn median(times: &mut [Duration]) -> Duration {
    *times.select_nth_unstable(times.len() / 2).1
}
