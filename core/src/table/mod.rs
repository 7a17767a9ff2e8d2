//! Tables: named columns of equal length, as a caller has them. `model/columns` turns one into tensors.

mod array;
mod arrow;
mod value;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use array::Array;
pub(crate) use value::{List, Value};

use crate::Blob;
use crate::blob::convert::Number;
use crate::error::{Result, bail, error};

/// How deeply lists may nest in a cell.
pub const MAX_LIST_DEPTH: usize = 32;

/// One value of a table.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Cell<'a> {
    /// A missing value.
    Null,
    /// True or false.
    Bool(bool),
    /// A whole number.
    Integer(i64),
    /// Any number.
    Float(f64),
    /// Text or bytes. For an input of numbers it is parsed.
    Text(&'a [u8]),
    /// Several values, for an input that has more than one in each row.
    List(&'a [Cell<'a>]),
    /// A value of another type, which this describes, as in `a date`. It is an error only if its column is used.
    Other(&'a str),
}

/// Named columns of equal length, for [`Request::table`](crate::Request::table). A clone shares its memory.
#[derive(Clone)]
pub struct Table(Arc<Contents>);

#[derive(Clone, Default)]
pub(crate) struct Contents {
    rows: usize,
    columns: Vec<(Range<usize>, Storage)>,
    /// The columns' names, end to end.
    names: String,
    /// The cells of all columns that were given as cells, and their text. A row of many columns thus takes few
    /// allocations.
    cells: Vec<StoredCell>,
    text: Vec<u8>,
    /// The Arrow arrays whose memory the columns point into.
    imported: Vec<Arc<arrow_data::ffi::FFI_ArrowArray>>,
}

#[derive(Clone)]
enum Storage {
    /// The position of its first row in [`Contents::cells`].
    Cells(usize),
    /// One or more arrays, each with the number of its first row.
    Chunks(Vec<(usize, Array)>),
}

/// A [`Cell`] whose text and items are ranges of the table's own.
#[derive(Clone)]
enum StoredCell {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(Range<usize>),
    List(Range<usize>),
    Other(Range<usize>),
}

impl Table {
    /// A table of this many rows, with no columns yet.
    pub fn new(rows: usize) -> Self {
        Self(Arc::new(Contents { rows, ..Contents::default() }))
    }

    /// Makes room for this many more columns of cells, so that adding them allocates less often.
    #[doc(hidden)]
    pub fn reserve(&mut self, columns: usize) {
        const USUAL_NAME_BYTES: usize = 16;
        let contents = Arc::make_mut(&mut self.0);
        contents.columns.reserve(columns);
        contents.names.reserve(columns * USUAL_NAME_BYTES);
        contents.cells.reserve(columns);
    }

    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.0.rows
    }

    /// Adds a column that copies these cells, one for each row.
    pub fn push_cells<'a>(&mut self, name: &str, cells: impl IntoIterator<Item = Cell<'a>>) -> Result<()> {
        let contents = Arc::make_mut(&mut self.0);
        let stored = contents.store_all(cells.into_iter(), contents.rows, 0);
        contents.push(name, Storage::Cells(stored.map_err(|error| error.in_column(name))?.start));
        Ok(())
    }

    /// Adds a column whose rows are axis 0 of the tensor `values`. `nulls` has a `bool` for each row, true where
    /// it is null. With a `dictionary`, `values` are positions in it, and a negative one is null.
    ///
    /// Nothing is copied, and the blobs cannot be written while the table lives.
    pub fn push_blob(
        &mut self,
        name: &str,
        values: &Blob,
        nulls: Option<&Blob>,
        dictionary: Option<&Blob>,
    ) -> Result<()> {
        let array = Array::from_blobs(values, nulls, dictionary).map_err(|error| error.in_column(name))?;
        self.push_chunks(name, vec![array])
    }

    fn push_chunks(&mut self, name: &str, arrays: Vec<Array>) -> Result<()> {
        let (mut chunks, mut rows) = (Vec::new(), 0_usize);
        for array in arrays {
            let first_row = rows;
            rows = rows.saturating_add(array.len());
            chunks.push((first_row, array));
        }
        if rows != self.rows() {
            return Err(error!(BadArgument, "it has {rows} rows, not {}", self.rows()).in_column(name));
        }
        Arc::make_mut(&mut self.0).push(name, Storage::Chunks(chunks));
        Ok(())
    }

    pub(crate) fn column_count(&self) -> usize {
        self.0.columns.len()
    }

    #[inline]
    pub(crate) fn column(&self, position: usize) -> Column<'_> {
        let (name, storage) = &self.0.columns[position];
        Column { name: &self.0.names[name.clone()], storage, contents: &self.0 }
    }

    pub(crate) fn columns(&self) -> impl ExactSizeIterator<Item = Column<'_>> + Clone {
        (0..self.column_count()).map(|position| self.column(position))
    }
}

impl Contents {
    fn push(&mut self, name: &str, storage: Storage) {
        let start = self.names.len();
        self.names.push_str(name);
        self.columns.push((start..self.names.len(), storage));
    }

    /// Stores exactly `count` cells side by side, and the items of their lists after them.
    fn store_all<'a>(
        &mut self,
        mut cells: impl Iterator<Item = Cell<'a>>,
        count: usize,
        depth: usize,
    ) -> Result<Range<usize>> {
        self.cells.try_reserve(count).map_err(|_| error!(OutOfMemory, "cannot allocate {count} cells"))?;
        let places = self.cells.len()..self.cells.len() + count;
        self.cells.resize(places.end, StoredCell::Null);
        for place in places.clone() {
            let Some(cell) = cells.next() else {
                bail!(BadArgument, "it has {} rows, not {count}", place - places.start)
            };
            self.cells[place] = self.store(cell, depth)?;
        }
        match cells.count() {
            0 => Ok(places),
            more => bail!(BadArgument, "it has {} rows, not {count}", count + more),
        }
    }

    fn store(&mut self, cell: Cell<'_>, depth: usize) -> Result<StoredCell> {
        Ok(match cell {
            Cell::Null => StoredCell::Null,
            Cell::Bool(value) => StoredCell::Bool(value),
            Cell::Integer(value) => StoredCell::Integer(value),
            Cell::Float(value) => StoredCell::Float(value),
            Cell::Text(text) => StoredCell::Text(self.store_text(text)?),
            Cell::Other(what) => StoredCell::Other(self.store_text(what.as_bytes())?),
            Cell::List(_) if depth == MAX_LIST_DEPTH => {
                bail!(Limit, "lists nest more than {MAX_LIST_DEPTH} deep")
            }
            Cell::List(items) => {
                StoredCell::List(self.store_all(items.iter().copied(), items.len(), depth + 1)?)
            }
        })
    }

    fn store_text(&mut self, text: &[u8]) -> Result<Range<usize>> {
        let (start, size) = (self.text.len(), text.len());
        self.text.try_reserve(size).map_err(|_| error!(OutOfMemory, "cannot allocate {size} bytes"))?;
        self.text.extend_from_slice(text);
        Ok(start..self.text.len())
    }

    #[inline]
    fn value(&self, place: usize) -> Value<'_> {
        match &self.cells[place] {
            StoredCell::Null => Value::Null,
            StoredCell::Bool(value) => Value::Bool(*value),
            StoredCell::Integer(value) => Value::Number(Number::Integer((*value).into())),
            StoredCell::Float(value) => Value::Number(Number::Float(*value)),
            StoredCell::Text(text) => Value::Text(&self.text[text.clone()]),
            StoredCell::List(items) => Value::List(List::Cells(self, items.start, items.len())),
            StoredCell::Other(what) => {
                Value::Other(std::str::from_utf8(&self.text[what.clone()]).unwrap_or_default())
            }
        }
    }
}

/// One column of a table.
#[derive(Clone, Copy)]
pub(crate) struct Column<'a> {
    pub name: &'a str,
    storage: &'a Storage,
    contents: &'a Contents,
}

impl<'a> Column<'a> {
    #[inline]
    pub fn value(self, row: usize) -> Value<'a> {
        match self.storage {
            Storage::Cells(first) => self.contents.value(first + row),
            Storage::Chunks(chunks) => {
                let (first_row, array) = chunk_of(chunks, row);
                array.value(row - first_row)
            }
        }
    }

    /// The array that holds `row`, with the row's position in it. A column of cells has none.
    #[inline]
    pub fn array_at(self, row: usize) -> Option<(&'a Array, usize)> {
        let Storage::Chunks(chunks) = self.storage else { return None };
        let (first_row, array) = chunk_of(chunks, row);
        Some((array, row - first_row))
    }

    /// Its chunks. A column of cells has none.
    pub fn arrays(self) -> impl Iterator<Item = &'a Array> {
        let chunks = if let Storage::Chunks(chunks) = self.storage { &chunks[..] } else { &[] };
        chunks.iter().map(|(_, array)| array)
    }

    /// The first value that is not null, with its row.
    pub fn first_value(self) -> Option<(usize, Value<'a>)> {
        (0..self.contents.rows).map(|row| (row, self.value(row))).find(|(_, value)| !value.is_null())
    }

    /// Whether its values are lists, as its type says or else its first value.
    pub fn has_lists(self) -> bool {
        match self.storage {
            Storage::Chunks(chunks) => chunks.first().is_some_and(|(_, array)| array.has_lists()),
            Storage::Cells(_) => matches!(self.first_value(), Some((_, Value::List(_)))),
        }
    }
}

#[inline]
fn chunk_of(chunks: &[(usize, Array)], row: usize) -> &(usize, Array) {
    match chunks {
        [only] => only,
        _ => &chunks[chunks.partition_point(|(first_row, _)| *first_row <= row) - 1],
    }
}
