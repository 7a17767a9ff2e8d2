//! The `key=value` lines of a LightGBM file.

use std::str::FromStr;

use crate::error::{Result, bail, error};

/// The file's header, or one tree.
#[derive(Default)]
pub struct Section<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Section<'a> {
    /// Adds a line. One without `=` is a key with an empty value.
    pub fn push(&mut self, line: &'a str) {
        self.0.push(line.split_once('=').unwrap_or((line, "")));
    }

    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|line| line.0 == key).map(|line| line.1)
    }

    /// The items of a list, which is empty if the key is missing. Other white space may be part of a name.
    pub fn words(&self, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.get(key).unwrap_or_default().split(' ').filter(|word| !word.is_empty())
    }

    pub fn number<T: FromStr>(&self, key: &str) -> Result<T> {
        parse(key, self.get(key).ok_or_else(|| error!(BadModel, "{key} is missing"))?)
    }

    pub fn numbers<T: FromStr>(&self, key: &str) -> Result<Vec<T>> {
        self.words(key).map(|word| parse(key, word)).collect()
    }

    /// A list that must have `count` numbers.
    pub fn exactly<T: FromStr>(&self, count: usize, key: &str) -> Result<Vec<T>> {
        let numbers = self.numbers(key)?;
        if numbers.len() != count {
            bail!(BadModel, "{key} has {} items, but should have {count}", numbers.len());
        }
        Ok(numbers)
    }
}

pub fn parse<T: FromStr>(key: &str, word: &str) -> Result<T> {
    word.parse().map_err(|_| error!(BadModel, "{key} has \"{word:.40}\", which is no valid number there"))
}
