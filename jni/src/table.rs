//! Tables: decoding the rows that `Cells.java` writes, and running a session on them.
//!
//! The 64-bit words are the number of rows, and then each column: its name as a text cell whose padding ends it
//! with a NUL, and a cell for each row. A cell starts with a word that holds its kind in the lowest byte and a size
//! above it. A number's bits, text's padded bytes or a list's cells follow.

use std::ptr;

use bytemuck::cast_slice;
use ferrule::{
    FERRULE_CELL_BOOL, FERRULE_CELL_FLOAT, FERRULE_CELL_INTEGER, FERRULE_CELL_LIST, FERRULE_CELL_NULL,
    FERRULE_VIEW_RANK, ferrule_blob, ferrule_cell, ferrule_column, ferrule_column_match, ferrule_request,
    ferrule_run_options, ferrule_session, ferrule_table,
};
use jni::objects::JByteArray;
use jni::sys::{jboolean, jdouble, jint, jlong};
use smallvec::SmallVec;

use crate::arrays::{Words, zeroed};
use crate::failure::{Failure, Result};
use crate::hot::MAX_BY_VALUE;
use crate::raw;
use crate::reply::{new_reply, new_reply_of_all, new_reply_of_views, reply_if_queued, view};
use crate::request::split_names;

const INT64: i32 = 7;

/// A native table that is released when this is dropped.
struct Temporary(ferrule_table);

impl Drop for Temporary {
    fn drop(&mut self) {
        _ = call!(ferrule_table_release(self.0));
    }
}

struct Decoder<'a> {
    words: &'a [i64],
    /// The items of each list, which its cell points to.
    lists: Vec<Vec<ferrule_cell>>,
}

impl<'a> Decoder<'a> {
    #[inline]
    fn take(&mut self, count: usize) -> &'a [i64] {
        self.words.split_off(..count).expect("Java wrote a whole message")
    }

    #[inline]
    fn cell(&mut self) -> ferrule_cell {
        let head = self.take(1)[0];
        let (kind, size) = (head as i32 & 0xff, head as usize >> 8);
        let mut cell = ferrule_cell { kind, integer: 0, number: 0.0, data: ptr::null(), size };
        match kind {
            FERRULE_CELL_NULL => {}
            FERRULE_CELL_BOOL | FERRULE_CELL_INTEGER => cell.integer = self.take(1)[0],
            FERRULE_CELL_FLOAT => cell.number = f64::from_bits(self.take(1)[0] as u64),
            FERRULE_CELL_LIST => {
                let items: Vec<_> = (0..size).map(|_| self.cell()).collect();
                cell.data = items.as_ptr().cast();
                self.lists.push(items);
            }
            _ => cell.data = self.take(size.div_ceil(8)).as_ptr().cast(),
        }
        cell
    }
}

fn decode(words: &[i64]) -> Result<ferrule_table> {
    let mut decoder = Decoder { words, lists: Vec::new() };
    let rows = decoder.take(1)[0] as usize;
    // Each cell takes a word at least, so the cells never move once a column points to them.
    let (mut cells, most_cells) = (Vec::<ferrule_cell>::new(), words.len());
    cells
        .try_reserve_exact(most_cells)
        .map_err(|_| Failure::no_memory(most_cells * size_of::<ferrule_cell>()))?;
    let mut columns = SmallVec::<[ferrule_column; 64]>::new();
    while !decoder.words.is_empty() {
        let size = decoder.take(1)[0] as usize >> 8;
        let (name, first, none) =
            (decoder.take(size / 8 + 1).as_ptr().cast(), cells.len(), ferrule_blob::default());
        cells.extend((0..rows).map(|_| decoder.cell()));
        let (cells, stream) = (cells.as_ptr().wrapping_add(first), ptr::null_mut());
        columns.push(ferrule_column { name, cells, values: none, nulls: none, dictionary: none, stream });
    }
    get!(ferrule_table_new(columns.as_ptr(), columns.len(), rows))
}

fn release(blobs: &[ferrule_blob]) {
    blobs.iter().for_each(|&blob| _ = call!(ferrule_blob_release(blob)));
}

/// Replaces each zero handle with an absent optional, which a reply can describe. On failure, releases them all.
fn fill_absent(blobs: &mut [ferrule_blob]) -> Result<()> {
    let mut gaps = blobs.iter_mut().filter(|blob| blob.id == 0);
    gaps.try_for_each(|gap| get!(ferrule_blob_absent()).map(|absent| *gap = absent))
        .inspect_err(|_| release(blobs))
}

natives! {
    use guard_without_env;

    fn tableNew(env, rows: JByteArray, word_count: jint) -> ferrule_table {
        let mut words = Words::new();
        // SAFETY: this is the method's first JNI call, and Java passes the count of the words that it wrote.
        unsafe { raw::read_words(env, &rows, word_count, &mut words) };
        decode(&words)
    }

    /// Runs `table`, or if that is zero the encoded `rows`. `outputs` is `name_words` words of NUL-terminated
    /// names, or no words for all the outputs. `may_queue` is as for `sessionRun`.
    fn sessionRunTable(
        env,
        session: ferrule_session,
        table: ferrule_table,
        rows: JByteArray,
        row_words: jint,
        outputs: JByteArray,
        name_words: jint,
        output_count: jint,
        options: ferrule_run_options,
        timeout: jdouble,
        may_queue: jboolean,
    ) -> JByteArray<'local> {
        let (mut words, mut temporary, mut names) = (Words::new(), None, Vec::new());
        if table.id == 0 {
            // SAFETY: nothing has thrown, and Java passes the count of the words that it wrote.
            unsafe { raw::read_words(env, &rows, row_words, &mut words) };
            temporary = Some(Temporary(decode(&words)?));
        }
        if name_words > 0 {
            words.clear();
            // SAFETY: as above.
            unsafe { raw::read_words(env, &outputs, name_words, &mut words) };
            names = split_names(cast_slice(&words));
            names.truncate(output_count as usize);
        }
        let request = ferrule_request {
            struct_size: size_of::<ferrule_request>(),
            input_names: ptr::null(),
            inputs: ptr::null(),
            input_count: 0,
            output_names: names.as_ptr(),
            output_count: names.len(),
            options,
            timeout,
            table: temporary.as_ref().map_or(table, |temporary| temporary.0),
        };
        let mut blobs: SmallVec<[ferrule_blob; 4]> = smallvec::smallvec![Default::default(); output_count as usize];
        if may_queue {
            let future = get!(ferrule_session_start(session, &raw const request, blobs.as_mut_ptr(), blobs.len()))?;
            // SAFETY: the earlier JNI calls read valid regions, so they threw nothing.
            if let Some(reply) = reply_if_queued(future, |reply| unsafe { raw::new_bytes(env, reply) }) {
                return reply;
            }
        } else {
            call!(ferrule_session_run(session, &raw const request, blobs.as_mut_ptr(), blobs.len()))?;
        }
        let views: Result<SmallVec<[_; 4]>> = blobs.iter().map(|&blob| view(blob)).collect();
        let mut views = views.inspect_err(|_| release(&blobs))?;
        // A small tensor goes to Java by value. `blobs` keeps only their handles, until they are copied.
        for (view, blob) in views.iter_mut().zip(&mut blobs) {
            let is_small = !view.data.is_null() && view.size <= MAX_BY_VALUE && view.rank as usize <= FERRULE_VIEW_RANK;
            *(if is_small { &mut view.blob } else { blob }) = Default::default();
        }
        // SAFETY: the earlier JNI calls read valid regions, so they threw nothing.
        let reply = new_reply_of_views(&views, |reply| unsafe { raw::new_bytes(env, reply) });
        release(&blobs);
        reply
    }
}

natives! {
    fn tableFromArrow(_, schema: jlong, array: jlong) -> ferrule_table {
        get!(ferrule_table_from_arrow(schema as *mut _, array as *mut _))
    }

    fn tableFromArrowStream(_, stream: jlong) -> ferrule_table {
        get!(ferrule_table_from_arrow_stream(stream as *mut _))
    }

    fn sessionColumnNames(env, session: ferrule_session) -> JByteArray<'local> {
        new_reply(env, get!(ferrule_session_column_names(session))?)
    }

    /// Gives a blob for each of the session's inputs, which is absent if no column feeds that input.
    fn sessionConvertTable(env, session: ferrule_session, table: ferrule_table, count: jint) -> JByteArray<'local> {
        let mut blobs = zeroed(count as usize)?;
        call!(ferrule_session_convert_table(session, table, blobs.as_mut_ptr(), blobs.len()))?;
        fill_absent(&mut blobs)?;
        new_reply_of_all(env, &blobs)
    }

    /// Gives the blobs that `ColumnMatch.java` reads.
    fn sessionMatchColumns(env, session: ferrule_session, table: ferrule_table) -> JByteArray<'local> {
        let mut matches = vec![ferrule_column_match::default(); 256];
        let count = loop {
            match get!(ferrule_session_match_columns(session, table, matches.as_mut_ptr(), matches.len())) {
                Err(Failure::Status { code: ferrule::FERRULE_BUFFER_TOO_SMALL, .. }) => {
                    matches.resize(4 * matches.len(), Default::default());
                }
                count => break count?,
            }
        };
        matches.truncate(count);
        let facts = matches.iter().flat_map(|found| [found.column as i64, found.input as i64, found.refuses_unseen.into()]);
        let facts: Vec<i64> = facts.collect();
        let mut blobs: Vec<_> = matches.iter().flat_map(|found| [found.categories, found.fill]).collect();
        let (shape, size) = ([facts.len() as i64], size_of_val(facts.as_slice()));
        let facts = get!(ferrule_blob_copy(INT64, shape.as_ptr(), 1, facts.as_ptr().cast(), size));
        blobs.insert(0, facts.inspect_err(|_| release(&blobs))?);
        fill_absent(&mut blobs)?;
        new_reply_of_all(env, &blobs)
    }
}
