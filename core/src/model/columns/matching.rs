//! Which columns of a table feed which inputs.

use super::{Columns, Source, Sources, names, shape};
use crate::error::{Error, Result, error, suggest};
use crate::{Dim, Table};

impl Columns {
    /// The inputs at the positions in `given` have their values already.
    pub(super) fn match_table<'a>(&'a self, table: &'a Table, given: &[usize]) -> Result<Sources<'a>> {
        // The usual case comes first, because looking for the input's own name would rewrite every column's.
        if let (1, [], false) = (self.inputs.len(), given, self.feature_names.is_empty())
            && let Ok(sources) = self.match_features(table, 0)
        {
            return Ok(sources);
        }
        let name_of = |input: usize| self.inputs[input].spec.name.as_str();
        let mut found = names::find(table, self.inputs.len(), name_of, &self.input_positions)?;
        given.iter().for_each(|&input| found[input] = None);
        let mut sources = Sources::new();
        if let Some(matrix) = self.matrix.filter(|matrix| !given.contains(matrix)) {
            let own = found[matrix].take();
            sources = self.match_matrix(table, matrix, own, &found)?;
            for position in &mut found {
                position.take_if(|position| sources.iter().any(|source| source.position == *position));
            }
        } else {
            let is_missing = |&input: &usize| {
                found[input].is_none() && !self.inputs[input].spec.optional && !given.contains(&input)
            };
            if let Some(error) = missing(table, &found, (0..found.len()).filter(is_missing).map(name_of)) {
                let input = error.column().unwrap_or_default().to_owned();
                return Err(error.with_name("input", &input));
            }
        }
        for (input, position) in found.into_iter().enumerate() {
            sources.extend(position.map(|position| self.whole_input(table, input, position)));
        }
        Ok(sources)
    }

    fn whole_input<'a>(&'a self, table: &'a Table, input: usize, position: usize) -> Source<'a> {
        let name = &self.inputs[input].spec.name;
        Source { position, column: table.column(position), input, name, categories: None }
    }

    /// The columns at these positions, as the features of an input in order.
    fn features<'a>(
        &'a self,
        table: &'a Table,
        input: usize,
        positions: impl Iterator<Item = usize>,
    ) -> Sources<'a> {
        let mut sources = Sources::with_capacity(self.feature_names.len());
        sources.extend(positions.enumerate().map(|(feature, position)| {
            let column = table.column(position);
            let name = self.feature_names.get(feature).map_or(column.name, String::as_str);
            Source { position, column, input, name, categories: self.categories_of(feature) }
        }));
        sources
    }

    fn match_features<'a>(&'a self, table: &'a Table, input: usize) -> Result<Sources<'a>> {
        let name_of = |feature: usize| self.feature_names[feature].as_str();
        let found = names::find(table, self.feature_names.len(), name_of, &self.feature_positions)?;
        let absent = (0..found.len()).filter(|&feature| found[feature].is_none()).map(name_of);
        match missing(table, &found, absent) {
            Some(error) => Err(error),
            None => Ok(self.features(table, input, found.into_iter().flatten())),
        }
    }

    /// The columns of the only required input. `own` is a column of its name, and `others` are those of the
    /// optional inputs.
    fn match_matrix<'a>(
        &'a self,
        table: &'a Table,
        input: usize,
        own: Option<usize>,
        others: &[Option<usize>],
    ) -> Result<Sources<'a>> {
        let (spec, (_, dims)) = (&self.inputs[input].spec, self.inputs[input].tensor()?);
        // Like a list, an image file is all of a row's features.
        let own_lists = own.filter(|&position| spec.takes_images || table.column(position).has_lists());
        let unclaimed = || (0..table.column_count()).filter(|&position| !others.contains(&Some(position)));

        if !self.feature_names.is_empty() {
            let error = match self.match_features(table, input) {
                Ok(sources) => return Ok(sources),
                Err(error) => error,
            };
            // A frame that was made from an array has only numbers for names.
            let is_unnamed = table.columns().zip(0_usize..).all(|(column, at)| column.name.parse() == Ok(at));
            if own_lists.is_none() && !(is_unnamed && table.column_count() == self.feature_names.len()) {
                return Err(error.with_name("input", &spec.name));
            }
        }
        if let Some(position) = own_lists {
            return Ok(vec![self.whole_input(table, input, position)]);
        }
        if let Some(error) = &self.bad_features {
            return Err(error.clone());
        }

        // The column "x" of a table of x, y and z is only a part of an input "x" that has three features.
        let count = unclaimed().count();
        let width = Some(self.categories.len()).filter(|&width| width > 0).or(dims.and_then(shape::width));
        let is_whole = |&position: &usize| match width {
            Some(width) => width == 1 || width != count && table.column(position).first_value().is_none(),
            None => dims.is_none(),
        };
        if let Some(position) = own.filter(is_whole) {
            return Ok(vec![Source {
                categories: self.categories_of(0),
                ..self.whole_input(table, input, position)
            }]);
        }
        let is_one_row = matches!(dims, Some(&[Dim::Size(size)]) if size == count as i64);
        let has_lists = self.categories.is_empty() && unclaimed().any(|at| table.column(at).has_lists());
        if count > 0
            && (width.is_none_or(|width| width == count) || is_one_row || has_lists && width > Some(1))
        {
            return Ok(self.features(table, input, unclaimed()));
        }
        let error = match width {
            Some(width @ 2..) => error!(
                SpecMismatch,
                "input \"{}\" has {width} features without names, so it takes a table's columns in order, but this \
                 table has {count}; give just those columns, or set the option feature_names",
                spec.name
            )
            .with_option("feature_names"),
            _ => missing(table, others, [spec.name.as_str()].into_iter()).expect("one name is missing"),
        };
        Err(error.with_name("input", &spec.name))
    }
}

/// The error for a table that lacks these columns, if there are any. `used` are those that it does have.
fn missing<'a>(
    table: &Table,
    used: &[Option<usize>],
    mut names: impl Iterator<Item = &'a str>,
) -> Option<Error> {
    const LISTED: usize = 8;
    let first = names.next()?;
    let mut others: Vec<String> = names.by_ref().take(LISTED).map(|name| format!("\"{name}\"")).collect();
    others.extend(Some(names.count()).filter(|&more| more > 0).map(|more| format!("and {more} more")));
    let also =
        if others.is_empty() { String::new() } else { format!(" (also missing: {})", others.join(", ")) };
    let unused = table.columns().zip(0..).filter(|(_, position)| !used.contains(&Some(*position)));
    let unused: Vec<&str> = unused.map(|(column, _)| column.name).collect();
    let hint = if unused.is_empty() { String::new() } else { format!("; {}", suggest(first, unused)) };
    Some(error!(SpecMismatch, "the table has no column \"{first}\"{also}{hint}").with_column(first))
}
