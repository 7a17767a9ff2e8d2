//! Tables: making one from columns or from Arrow data, and asking what a session makes of it.

use std::ffi::{c_char, c_void};

use ferrule_core::{Blob, Cell, Error, MAX_LIST_DEPTH, Result, Status, Table};

use crate::handles::{self, create, get, optional, release};
use crate::{
    FERRULE_CELL_BOOL, FERRULE_CELL_FLOAT, FERRULE_CELL_INTEGER, FERRULE_CELL_LIST, FERRULE_CELL_NULL,
    FERRULE_CELL_OTHER, FERRULE_CELL_TEXT, args, ferrule_blob, ferrule_error, ferrule_session,
    ferrule_status, ferrule_table, guard,
};

/// The struct of Arrow's C data interface, which only Arrow's own code reads.
#[repr(C)]
pub struct ArrowSchema([u64; 0]);
/// See [`ArrowSchema`].
#[repr(C)]
pub struct ArrowArray([u64; 0]);
/// See [`ArrowSchema`].
#[repr(C)]
pub struct ArrowArrayStream([u64; 0]);

/// One value of a table. A zeroed cell is null. The struct never grows, because cells are passed in arrays.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_cell {
    /// What it holds, such as `FERRULE_CELL_FLOAT`.
    pub kind: i32,
    /// The value of an integer, or of a bool.
    pub integer: i64,
    /// The value of a float.
    pub number: f64,
    /// The bytes of text, or the `ferrule_cell` items of a list.
    pub data: *const c_void,
    /// How many bytes or items there are at `data`.
    pub size: usize,
}

/// One column of a table. Zero the struct, and set `name` and one of `cells`, `values` and `stream`. The struct
/// never grows, because columns are passed in arrays.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ferrule_column {
    /// The name by which it is matched to an input or a feature.
    pub name: *const c_char,
    /// A cell for each row. They are copied.
    pub cells: *const ferrule_cell,
    /// A tensor whose axis 0 is the rows. It is not copied, and cannot be written while the table lives.
    pub values: ferrule_blob,
    /// With `values`: zero, or a `bool` tensor that is true for each row that is null.
    pub nulls: ferrule_blob,
    /// With `values`: zero, or a tensor in which `values` are positions. A negative position is a null.
    pub dictionary: ferrule_blob,
    /// An Arrow stream of the column's arrays. It is consumed as by `ferrule_table_from_arrow_stream`.
    pub stream: *mut ArrowArrayStream,
}

/// A column of a table, and the input that it feeds. The struct never grows, because it is passed in arrays.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ferrule_column_match {
    /// The column's position in the table.
    pub column: usize,
    /// The input's position in the session.
    pub input: usize,
    /// Zero, or a new `string` or `float64` tensor of its feature's categories, in the order of their codes.
    pub categories: ferrule_blob,
    /// Zero, or a new scalar of the input's dtype: what a null becomes by the `fill_null` options.
    pub fill: ferrule_blob,
    /// 1 if a value that is not among the categories is an error, and 0 if it counts as missing.
    pub refuses_unseen: i32,
}

/// The items of the lists in some cells, which those cells point into.
type Lists<'a> = Vec<Vec<Cell<'a>>>;

/// # Safety
/// The result must not be used after `lists` is dropped.
#[inline]
unsafe fn read_cell<'a>(cell: &ferrule_cell, depth: usize, lists: &mut Lists<'a>) -> Result<Cell<'a>> {
    let bytes = || unsafe { args::bytes(cell.data, cell.size, "a cell's data") };
    Ok(match cell.kind {
        FERRULE_CELL_NULL => Cell::Null,
        FERRULE_CELL_BOOL => Cell::Bool(cell.integer != 0),
        FERRULE_CELL_INTEGER => Cell::Integer(cell.integer),
        FERRULE_CELL_FLOAT => Cell::Float(cell.number),
        FERRULE_CELL_TEXT => Cell::Text(bytes()?),
        FERRULE_CELL_OTHER => Cell::Other(std::str::from_utf8(bytes()?).unwrap_or("a value of another type")),
        FERRULE_CELL_LIST if depth == MAX_LIST_DEPTH => {
            return Err(Error::new(Status::Limit, format!("lists nest more than {MAX_LIST_DEPTH} deep")));
        }
        // SAFETY: a vector's items stay in place when it is moved, and `lists` outlives the result's use.
        FERRULE_CELL_LIST => unsafe {
            let items = args::slice(cell.data.cast::<ferrule_cell>(), cell.size, "a cell's data")?;
            let items = items.iter().map(|item| read_cell(item, depth + 1, lists)).collect::<Result<_>>()?;
            lists.push(items);
            Cell::List(&*std::ptr::from_ref(&lists[lists.len() - 1][..]))
        },
        kind => return Err(args::bad(format!("{kind} is not a kind of cell"))),
    })
}

#[inline]
unsafe fn push_column(table: &mut Table, column: &ferrule_column) -> Result<()> {
    let name = unsafe { args::text(column.name, "a column's name") }?;
    let in_column = |error: Error| error.in_column(name);
    let has_extras = column.nulls.id != 0 || column.dictionary.id != 0;
    match (column.cells.is_null(), column.values.id, column.stream.is_null(), has_extras) {
        (true, 1.., true, _) => {
            let blob = |handle| optional::<ferrule_blob>(handle).map_err(in_column);
            let (values, nulls, dictionary) =
                (get(column.values).map_err(in_column)?, blob(column.nulls)?, blob(column.dictionary)?);
            table.push_blob(name, &values, nulls.as_deref(), dictionary.as_deref())
        }
        (true, 0, false, false) => unsafe { table.push_arrow_stream(name, column.stream.cast()) },
        (_, 0, true, false) => {
            let cells = unsafe { args::slice(column.cells, table.rows(), "cells") }.map_err(in_column)?;
            let (mut lists, mut failure) = (Lists::new(), Ok(()));
            let read = |cell| {
                // SAFETY: the table copies each cell before `lists` is dropped.
                let cell = unsafe { read_cell(cell, 0, &mut lists) };
                cell.map_err(|error| failure = Err(in_column(error))).ok()
            };
            let pushed = table.push_cells(name, cells.iter().map_while(read));
            failure.and(pushed)
        }
        _ => Err(in_column(args::bad(
            "set one of cells, values and stream; nulls and dictionary go with values",
        ))),
    }
}

/// Makes a table of `count` columns, each of which has `rows` rows. To run it, set `table` in a request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_table_new(
    columns: *const ferrule_column,
    count: usize,
    rows: usize,
    out: *mut ferrule_table,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            let (mut table, columns) = (Table::new(rows), args::slice(columns, count, "columns")?);
            table.reserve(count);
            columns.iter().try_for_each(|column| push_column(&mut table, column))?;
            Ok(table)
        })
    }
}

/// Makes a table of an Arrow record batch, without a copy. An array that is not a struct gives one column.
///
/// Ferrule moves both structs, as Arrow's C data interface describes: it sets their `release` to null, and
/// releases the data with the table. After a failure, release a struct only if its `release` is not null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_table_from_arrow(
    schema: *mut ArrowSchema,
    array: *mut ArrowArray,
    out: *mut ferrule_table,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        create(out, error, || {
            Table::from_arrow(args::opaque(schema.cast(), "schema")?, args::opaque(array.cast(), "array")?)
        })
    }
}

/// Makes one table of all the record batches in an Arrow stream, without a copy. Ferrule moves the struct, as
/// `ferrule_table_from_arrow` does, and reads the stream to its end during this call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_table_from_arrow_stream(
    stream: *mut ArrowArrayStream,
    out: *mut ferrule_table,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || Table::from_arrow_stream(args::opaque(stream.cast(), "stream")?)) }
}

/// Releases a table. A run that was submitted with it does not need it any more.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_table_release(
    table: ferrule_table,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { release(table, error) }
}

/// Gives the names of the columns that the model looks for in a table, as a new string tensor: its feature names,
/// or else the names of its required inputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_column_names(
    session: ferrule_session,
    out: *mut ferrule_blob,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe { create(out, error, || Blob::from_texts(get(session)?.column_names())) }
}

/// Says which columns of a table a run would use, in the order of each input's features, or fails as that run
/// would if one is missing. A table of no rows will do, unless its cells are lists. `matches` has room for
/// `capacity`, and one for each column is enough. `count` receives how many there are. Release their blobs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_match_columns(
    session: ferrule_session,
    table: ferrule_table,
    matches: *mut ferrule_column_match,
    capacity: usize,
    count: *mut usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let (count, found) = (args::out(count, "count")?, get(session)?.match_columns(&*get(table)?)?);
            let targets = args::out_slice(matches, capacity, found.len(), "matches")?;
            let blobs =
                insert_all(found.iter().flat_map(|found| [found.categories.clone(), found.fill.clone()]))?;
            for ((target, found), &[categories, fill]) in
                targets.iter_mut().zip(&found).zip(blobs.as_chunks().0)
            {
                let (column, input, refuses_unseen) =
                    (found.column, found.input, found.refuses_unseen.into());
                target.write(ferrule_column_match { column, input, categories, fill, refuses_unseen });
            }
            count.write(found.len());
            Ok(())
        })
    }
}

/// Gives the tensors that a run would make of a table. `tensors` has room for `capacity` handles, and receives a
/// new one for each of the session's inputs, or zero for an optional input that no column feeds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferrule_session_convert_table(
    session: ferrule_session,
    table: ferrule_table,
    tensors: *mut ferrule_blob,
    capacity: usize,
    error: *mut ferrule_error,
) -> ferrule_status {
    unsafe {
        guard(error, || {
            let session = get(session)?;
            let targets = args::out_slice(tensors, capacity, session.input_count(), "tensors")?;
            let mut by_position = vec![None; targets.len()];
            for (name, blob) in session.convert_table(&*get(table)?)? {
                by_position[session.input_position(&name)?] = Some(blob);
            }
            targets
                .iter_mut()
                .zip(insert_all(by_position)?)
                .for_each(|(target, blob)| _ = target.write(blob));
            Ok(())
        })
    }
}

/// A new handle for each blob, and zero for each `None`. On failure, no handle is left behind.
fn insert_all(blobs: impl IntoIterator<Item = Option<Blob>>) -> Result<Vec<ferrule_blob>> {
    let mut made = Vec::new();
    for blob in blobs {
        let handle = blob.map_or(Ok(ferrule_blob::default()), handles::insert);
        made.push(handle.inspect_err(|_| made.iter().for_each(|&handle| _ = handles::remove(handle)))?);
    }
    Ok(made)
}
