//! Finding columns by name, allowing for the ways in which exporters and people rewrite names.

use rustc_hash::FxHashMap;

use crate::Table;
use crate::error::{Result, error};

/// The name as exporters write it. skl2onnx replaces each character other than a letter or digit with `_`, and
/// puts one before a leading digit. LightGBM replaces spaces.
fn exported(name: &str) -> String {
    let mut exported = String::with_capacity(name.len() + 1);
    exported.extend(name.starts_with(|first: char| first.is_ascii_digit()).then_some('_'));
    name.chars().for_each(|char| exported.push(if char.is_alphanumeric() { char } else { '_' }));
    exported
}

fn folded(name: &str) -> String {
    exported(name.trim()).to_lowercase()
}

pub(super) fn are_alike(a: &str, b: &str) -> bool {
    a == b || exported(a) == exported(b) || folded(a) == folded(b)
}

/// The position of the column for each of `count` wanted names, which `name_of` gives and `positions` indexes.
/// An exact name is preferred, then the exported form, and then any letter case. No column is used twice.
pub(super) fn find<'a>(
    table: &Table,
    count: usize,
    name_of: impl Fn(usize) -> &'a str,
    positions: &FxHashMap<Box<str>, usize>,
) -> Result<Vec<Option<usize>>> {
    let ambiguous = |wanted: usize, first: usize, second: usize| {
        let (name, first, second) = (name_of(wanted), table.column(first).name, table.column(second).name);
        error!(
            SpecMismatch,
            "the columns \"{first}\" and \"{second}\" both match \"{name}\"; rename or drop one"
        )
        .with_column(second)
    };
    let (mut found, mut unused) = (vec![None; count], Vec::new());
    for (position, column) in table.columns().enumerate() {
        match positions.get(column.name) {
            Some(&wanted) => {
                if let Some(earlier) = found[wanted].replace(position) {
                    return Err(ambiguous(wanted, earlier, position));
                }
            }
            None => unused.push(position),
        }
    }
    for rewrite in [exported, folded] {
        if unused.is_empty() || found.iter().all(Option::is_some) {
            break;
        }
        let mut missing: FxHashMap<String, Option<usize>> = FxHashMap::default();
        for wanted in (0..count).filter(|&wanted| found[wanted].is_none()) {
            // If two wanted names have one form, a column of that form could mean either, and so matches neither.
            missing.entry(rewrite(name_of(wanted))).and_modify(|only| *only = None).or_insert(Some(wanted));
        }
        for position in std::mem::take(&mut unused) {
            match missing.get(&rewrite(table.column(position).name)) {
                Some(&Some(wanted)) => {
                    if let Some(earlier) = found[wanted].replace(position) {
                        return Err(ambiguous(wanted, earlier, position));
                    }
                }
                _ => unused.push(position),
            }
        }
    }
    Ok(found)
}
