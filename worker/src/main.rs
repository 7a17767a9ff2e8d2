//! The process in which an isolated session runs its model. Ferrule starts it; people do not.

fn main() {
    ferrule_core::worker_main()
}
