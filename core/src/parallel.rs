//! Sharing work among threads that end with the call, so that a fork inherits none.

/// Calls `work` on this thread and on `threads - 1` others. Each takes jobs until none is left, so a thread
/// that cannot start only leaves its share to the rest.
pub(crate) fn share(name: &str, threads: usize, work: impl Fn() + Sync) {
    std::thread::scope(|scope| {
        for _ in 1..threads {
            _ = std::thread::Builder::new().name(name.into()).spawn_scoped(scope, &work);
        }
        work();
    });
}
