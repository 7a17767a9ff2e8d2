use super::Table;

#[cfg(not(loom))]
#[test]
fn a_slot_is_not_reused_once_its_generations_run_out() {
    let table = Table::new();
    let mut ids = Vec::new();
    for value in 0..10 {
        let id = table.insert(1, value).unwrap();
        assert!(!ids.contains(&id));
        assert!(ids.iter().all(|&stale| table.get(stale).is_none()));
        assert_eq!(*table.remove(id).unwrap(), value);
        ids.push(id);
    }
    assert_eq!(ids.iter().map(|&id| id as u32).collect::<Vec<_>>(), [0, 0, 0, 1, 1, 1, 2, 2, 2, 3]);
    assert_eq!(table.len(), 0);
}

/// Runs two threads against one entry in every interleaving, and checks that it is freed exactly once.
#[cfg(loom)]
fn race(first: fn(&Table<Counted>, u64) -> bool, second: fn(&Table<Counted>, u64) -> bool, removals: usize) {
    use std::sync::Arc;
    loom::model(move || {
        let (table, counter) = (Arc::new(Table::new()), Arc::new(()));
        let id = table.insert(1, (7, counter.clone())).unwrap();
        let shared = table.clone();
        let other = loom::thread::spawn(move || first(&shared, id));
        let removed = usize::from(second(&table, id)) + usize::from(other.join().unwrap());
        assert_eq!((removed, table.len(), Arc::strong_count(&counter)), (removals, 0, 1));
    });
}

#[cfg(loom)]
type Counted = (u32, std::sync::Arc<()>);

#[cfg(loom)]
fn read(table: &Table<Counted>, id: u64) -> bool {
    assert!(table.get(id).is_none_or(|entry| entry.0 == 7));
    false
}

#[cfg(loom)]
fn remove(table: &Table<Counted>, id: u64) -> bool {
    table.remove(id).is_some()
}

#[cfg(loom)]
#[test]
fn a_release_during_a_use_frees_once_after_it() {
    race(read, remove, 1);
}

#[cfg(loom)]
#[test]
fn of_two_releases_one_wins() {
    race(remove, remove, 1);
}

#[cfg(loom)]
#[test]
fn a_stale_id_never_reaches_the_slots_next_object() {
    let reuse = |table: &Table<Counted>, id| {
        let removed = remove(table, id);
        let next = table.insert(1, (8, Default::default())).unwrap();
        removed && table.remove(next).is_some_and(|entry| entry.0 == 8)
    };
    race(read, reuse, 1);
}
