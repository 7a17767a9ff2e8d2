//! Which of a file's columns are offered to the model. The core matches those to its inputs.

use ferrule_core::{Result, Session, Table};

use super::convert::push_values;
use super::rows::Rows;
use crate::error::bail;

/// A column that the model is given.
#[derive(Clone)]
pub struct Feature {
    /// Its position in the file.
    pub column: usize,
    /// The name under which the model sees it.
    pub name: String,
    pub takes_text: bool,
}

pub struct Features {
    pub list: Vec<Feature>,
    /// Whether the model found them by name, rather than taking them in order.
    pub are_named: bool,
}

pub struct Chooser<'a> {
    pub session: &'a Session,
    /// The words of `--columns`.
    pub chosen: &'a [String],
    /// The words of `--keep`.
    pub kept: &'a [String],
}

impl Chooser<'_> {
    /// The features among a header's `names`. `rows` show which columns of JSON records hold lists.
    pub fn features(&self, names: &[String], rows: &Rows) -> Result<Features> {
        let offered = self.offered(names)?;
        let matched = self.matched(&offered, rows);
        // A match is by name if one more column in front changes nothing.
        let extra = Feature { column: usize::MAX, name: "(extra column)".into(), takes_text: false };
        let ignores_extra = || {
            let matched = self.matched(&[&[extra], &offered[..]].concat(), rows);
            matched.is_ok_and(|list| list.iter().all(|feature| feature.column != usize::MAX))
        };
        if matched.is_ok() && ignores_extra() || !self.chosen.is_empty() {
            return Ok(Features { list: matched?, are_named: true });
        }
        // A model that takes columns in order should not get a kept id, unless it needs that column.
        let kept = find_all(self.kept, names).unwrap_or_default();
        let others: Vec<_> = offered.into_iter().filter(|feature| !kept.contains(&feature.column)).collect();
        Ok(Features { list: self.matched(&others, rows).or(matched)?, are_named: false })
    }

    /// The columns of `--columns`, or else all that have a name. The index that pandas writes has none.
    fn offered(&self, names: &[String]) -> Result<Vec<Feature>> {
        let feature = |column, name: &str| Feature { column, name: name.into(), takes_text: false };
        if self.chosen.is_empty() {
            let named = names.iter().enumerate().filter(|(_, name)| !name.is_empty());
            return Ok(named.map(|(column, name)| feature(column, name)).collect());
        }
        let choose = |word: &str| match (find(word, names), word.split_once('=')) {
            (Err(_), Some((name, column))) => Ok(feature(find(column, names)?, name)),
            (found, _) => found.map(|column| feature(column, &names[column])),
        };
        items(self.chosen, names).map(choose).collect()
    }

    fn matched(&self, offered: &[Feature], rows: &Rows) -> Result<Vec<Feature>> {
        let mut table = Table::new(rows.len());
        offered.iter().try_for_each(|feature| push_values(&mut table, feature, rows))?;
        let mut matches = self.session.match_columns(&table)?;
        matches.sort_by_key(|found| found.column);
        matches.dedup_by_key(|found| found.column);
        let feature = |found: &ferrule_core::ColumnMatch| Feature {
            takes_text: found.takes_text(),
            ..offered[found.column].clone()
        };
        Ok(matches.iter().map(feature).collect())
    }
}

/// The positions of the columns that a flag's `words` name.
pub fn find_all(words: &[String], names: &[String]) -> Result<Vec<usize>> {
    items(words, names).map(|word| find(word, names)).collect()
}

/// Splits words at their commas, except a word that is a column's whole name.
fn items<'a>(words: &'a [String], names: &'a [String]) -> impl Iterator<Item = &'a str> {
    words.iter().flat_map(|word| word.splitn(if find(word, names).is_ok() { 1 } else { usize::MAX }, ','))
}

/// The column with this name, or else with this name in another letter case.
fn find(word: &str, names: &[String]) -> Result<usize> {
    let (word, columns) = (word.trim(), 0..names.len());
    let mut found: Vec<_> = columns.clone().filter(|&at| names[at] == word).collect();
    if found.is_empty() {
        found.extend(columns.filter(|&at| names[at].to_lowercase() == word.to_lowercase()));
    }
    match found[..] {
        [column] => Ok(column),
        [] => bail!("there is no column \"{word}\"; the columns are {}", listed(names)),
        [first, second, ..] => bail!("columns {} and {} are both named \"{word}\"", first + 1, second + 1),
    }
}

/// The first few names, for a message.
pub fn listed<S: AsRef<str>>(names: &[S]) -> String {
    const LISTED: usize = 12;
    let quoted = |name: &S| format!("\"{}\"", name.as_ref().chars().take(40).collect::<String>());
    let list = Vec::from_iter(names.iter().take(LISTED).map(quoted)).join(", ");
    if names.len() > LISTED { format!("{list} and {} more", names.len() - LISTED) } else { list }
}
