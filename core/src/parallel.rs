//! Sharing work among threads that end with the call, so that there is no pool for a fork to break.

/// Calls `work` on this thread and on `threads - 1` others. `work` takes jobs until none is left, so if a
/// thread cannot start, the others do its share.
pub(crate) fn share(name: &str, threads: usize, work: impl Fn() + Sync) {
    std::thread::scope(|scope| {
        for _ in 1..threads {
            let builder = std::thread::Builder::new().name(name.into());
            _ = crate::sys::between_forks(|| builder.spawn_scoped(scope, &work));
        }
        work();
    });
}
