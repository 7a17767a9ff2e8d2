//! The table of results: kept input columns, then the outputs' columns.

use std::collections::HashSet;

use ferrule_core::{Blob, Result, Spec};

use super::columns::find_all;
use super::csv_writer::{CsvWriter, Escape, Style, is_id};
use super::numbers::Mark;
use super::outputs::{Output, declared_column_names};
use super::reader::Reader;
use super::rows::{Cell, Rows};
use crate::error::{bail, caused_by};
use crate::terminal::Terminal;
use crate::values::from_json::Json;

const HEADING: &str = "Writing CSV";

/// How results are written as CSV.
#[derive(clap::Args)]
pub struct ResultFlags {
    /// Copy these columns of the input table to the results
    #[arg(long, value_name = "COLUMNS", help_heading = HEADING)]
    pub(super) keep: Vec<String>,
    /// Copy all its columns
    #[arg(long, conflicts_with = "keep", help_heading = HEADING)]
    keep_all: bool,
    /// Which text to protect from a spreadsheet
    #[arg(long, value_name = "WHICH", default_value = "formulas", help_heading = HEADING)]
    escape: Escape,
    /// Write semicolons and decimal commas, as spreadsheets expect in much of the world
    #[arg(long, help_heading = HEADING)]
    semicolons: bool,
}

impl ResultFlags {
    pub fn keeps_columns(&self) -> bool {
        self.keep_all || !self.keep.is_empty()
    }

    pub(super) fn style(&self, has_tabs: bool, is_for_terminal: bool) -> Style {
        let delimiter = if self.semicolons { ';' } else { ',' };
        let delimiter = if has_tabs { '\t' } else { delimiter };
        Style { delimiter, has_decimal_comma: self.semicolons, escape: self.escape, is_for_terminal }
    }

    /// The positions of the columns to keep.
    pub(super) fn kept(&self, names: &[String]) -> Result<Vec<usize>> {
        if self.keep_all { Ok((0..names.len()).collect()) } else { find_all(&self.keep, names) }
    }
}

pub struct Results<'a> {
    pub writer: CsvWriter,
    specs: &'a [Spec],
    /// The position and name of each kept column.
    kept: Vec<(usize, String)>,
    /// The names of each output's columns, as the first batch had them.
    output_names: Option<Vec<Vec<String>>>,
    /// The header, once it is written.
    pub header: Vec<String>,
    pub row_count: usize,
    /// The first kept text that a spreadsheet would take for a number and change.
    pub id_at_risk: Option<String>,
    terminal: &'a Terminal,
}

impl<'a> Results<'a> {
    pub fn new(style: Style, kept: Vec<(usize, String)>, specs: &'a [Spec], terminal: &'a Terminal) -> Self {
        let (writer, header) = (CsvWriter::new(style), Vec::new());
        Self { writer, specs, kept, output_names: None, header, row_count: 0, id_at_risk: None, terminal }
    }

    /// Writes `count` rows. `source` has the kept columns, if the inputs were a table.
    pub fn add(&mut self, blobs: &[Blob], count: usize, source: Option<(&Reader<'_>, &Rows)>) -> Result<()> {
        let outputs = self.specs.iter().zip(blobs).map(|(spec, blob)| Output::new(&spec.name, blob, count));
        let outputs: Vec<_> = outputs.collect::<Result<_>>()?;
        let names = outputs.iter().zip(self.specs).map(|(output, spec)| output.column_names(spec));
        self.expect_columns(names.collect::<Result<_>>()?)?;
        let is_numeric = |column: usize| {
            let features = source.iter().flat_map(|(reader, _)| &reader.features);
            features.flat_map(|all| &all.list).any(|feature| feature.column == column && !feature.takes_text)
        };
        let kept: Vec<_> = self.kept.iter().map(|&(column, _)| (column, is_numeric(column))).collect();
        for row in 0..count {
            if let Some((reader, rows)) = source {
                for &(column, is_numeric) in &kept {
                    self.write_kept(rows.cell(row, column), reader.decimals.mark(), is_numeric)?;
                }
            }
            outputs.iter().try_for_each(|output| output.write_row(row, &mut self.writer))?;
            self.writer.end_row();
        }
        self.row_count += count;
        Ok(())
    }

    /// Writes the header, if there was no row to write it with.
    pub fn finish(&mut self) -> Result<()> {
        match self.output_names {
            Some(_) => Ok(()),
            None => self.expect_columns(self.specs.iter().map(declared_column_names).collect()),
        }
    }

    /// Writes the header for the first batch, and checks that later ones have the same columns.
    fn expect_columns(&mut self, names: Vec<Vec<String>>) -> Result<()> {
        if let Some(first) = &self.output_names {
            if let Some(at) = (0..names.len()).find(|&at| names[at] != first[at]) {
                let (name, rows) = (&self.specs[at].name, self.row_count);
                bail!(
                    "output \"{name}\" has other columns after row {rows} than before; leave it out with --only"
                );
            }
            return Ok(());
        }
        self.header = self.kept.iter().map(|(_, name)| name.clone()).collect();
        let mut taken: HashSet<_> = self.header.iter().cloned().collect();
        for name in names.iter().flatten() {
            let mut unique = name.clone();
            while !taken.insert(unique.clone()) {
                unique.push_str("_output");
            }
            if unique != *name {
                self.terminal
                    .note(&format!("there is a column \"{name}\" already, so the output is \"{unique}\""));
            }
            self.header.push(unique);
        }
        self.header.iter().for_each(|name| self.writer.text(name));
        self.writer.end_row();
        self.output_names = Some(names);
        Ok(())
    }

    /// `mark` is the input's decimal mark, and `is_numeric` tells that the model reads this column as numbers.
    fn write_kept(&mut self, cell: Cell<'_>, mark: Option<Mark>, is_numeric: bool) -> Result<()> {
        let text = match cell {
            Cell::Field(field) => field,
            Cell::Json(Json::Text(text)) => text,
            _ => "",
        };
        if self.id_at_risk.is_none() && is_id(text) {
            self.id_at_risk = Some(text.into());
        }
        match cell {
            Cell::Missing => self.writer.empty(),
            Cell::Field(field) => {
                // In other columns only a decimal comma marks a number: 192.168.100.200 is not one.
                let is_number = is_numeric || mark == Some(Mark::Comma) && field.contains(',');
                let number = is_number.then(|| mark.unwrap_or(Mark::Point).normalize(field)).flatten();
                self.writer.field(number.as_deref().unwrap_or(field));
            }
            Cell::Json(Json::Text(text)) => self.writer.text(text),
            Cell::Json(Json::Float(value)) => self.writer.float(*value),
            Cell::Json(Json::Integer(value)) => self.writer.field(&value.to_string()),
            Cell::Json(Json::Bool(value)) => self.writer.plain(value),
            Cell::Json(nested) => self.writer.text(&serde_json::to_string(nested).map_err(caused_by)?),
        }
        Ok(())
    }
}
