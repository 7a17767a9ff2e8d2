//! Tells a table from the other things that an input may be.

use ferrule_core::{Result, Spec, Type};

use super::json_records::{JsonRecords, tokens};
use crate::error::bail;
use crate::values::from_json::Json;

/// Files that hold tables which the command does not read: their first bytes, and what to do.
const OTHER_TABLES: [(&[u8], &str); 5] = [
    (b"PAR1\x15", "it is a Parquet file; convert it to CSV, or run it as a frame from Python"),
    (b"ARROW1\0", "it is an Arrow file; convert it to CSV, or run it as a frame from Python"),
    (b"\xd0\xcf\x11\xe0", "it is an Excel workbook; save its sheet as CSV"),
    (b"\x1f\x8b", "it is compressed; pipe it in, as in `gzip -dc rows.csv.gz | ferrule run MODEL -`"),
    (
        b"\x28\xb5\x2f\xfd",
        "it is compressed; pipe it in, as in `zstd -dc rows.csv.zst | ferrule run MODEL -`",
    ),
];
/// Members that mark a zip file as a spreadsheet rather than NumPy's arrays.
const WORKBOOK_MEMBERS: [&[u8]; 3] = [b"[Content_Types].xml", b"xl/worksheets/", b"opendocument.spreadsheet"];

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// CSV, TSV and the like.
    Delimited,
    JsonRecords,
}

/// The format of the table that starts with `sample`, or `None` if it is no table.
pub fn table_format(sample: &[u8], is_whole: bool, inputs: &[Spec]) -> Result<Option<Format>> {
    if let Some((_, advice)) = OTHER_TABLES.iter().find(|(start, _)| sample.starts_with(start)) {
        bail!("{advice}");
    }
    let start = &sample[..sample.len().min(32)];
    // Every binary format of an input has a zero this early, and no text has.
    if start.contains(&0) || crate::images::is_image(start) {
        let has = |member: &&[u8]| memchr::memmem::find(sample, member).is_some();
        if sample.starts_with(b"PK") && WORKBOOK_MEMBERS.iter().any(has) && !has(&&b".npy"[..]) {
            bail!("it is a spreadsheet; save its sheet as CSV");
        }
        if start.len() == 32 && start.chunks(2).all(|pair| (pair[0] == 0) != (pair[1] == 0)) {
            let order = if start[0] == 0 { "be" } else { "le" };
            bail!(
                "it looks like UTF-16 without a byte order mark; for a table, add --encoding utf-16{order}"
            );
        }
        return Ok(None);
    }
    let first_tokens: Vec<u8> = tokens(sample).take(9).collect();
    Ok(match &first_tokens[..] {
        // A model that takes a sequence of maps reads the same text as one value.
        [b'[', b'{', ..] => (!inputs.iter().any(|spec| is_sequence(&spec.ty))).then_some(Format::JsonRecords),
        [b'{', ..] => starts_with_record(sample, inputs).then_some(Format::JsonRecords),
        [b'[', rest @ ..] if !starts_with_name(rest) => None,
        _ if is_whole && str::from_utf8(sample).is_ok_and(|text| Json::parse(text).is_ok()) => None,
        _ => memchr::memchr2(b'\r', b'\n', sample).map(|_| Format::Delimited),
    })
}

/// Whether what follows a bracket is a column's name, as in `[Order ID],[Price]`, rather than JSON.
fn starts_with_name(text: &[u8]) -> bool {
    let keywords = ["true", "false", "null", "NaN", "Infinity"];
    text.first().is_some_and(u8::is_ascii_alphabetic)
        && !keywords.iter().any(|word| text.starts_with(word.as_bytes()))
}

/// A lone object holds a value for each input, unless it cannot: its bare values then make it a row.
fn starts_with_record(sample: &[u8], inputs: &[Spec]) -> bool {
    let mut depth = 0;
    let mut after_first = tokens(sample).skip_while(|&byte| {
        depth += i64::from(byte == b'{') - i64::from(byte == b'}');
        depth > 0
    });
    if after_first.any(|byte| byte == b'{') {
        return true;
    }
    let is_bare = |value: &Json| !matches!(value, Json::Null | Json::List(_) | Json::Object(_));
    !inputs.iter().any(|spec| takes_bare_value(&spec.ty))
        && matches!(JsonRecords::new(sample).next(), Ok(Some(record))
            if record.entries.iter().any(|(_, value)| is_bare(value)))
}

fn is_sequence(ty: &Type) -> bool {
    match ty {
        Type::Optional(inner) => is_sequence(inner),
        _ => matches!(ty, Type::Sequence(_)),
    }
}

fn takes_bare_value(ty: &Type) -> bool {
    match ty {
        Type::Optional(inner) => takes_bare_value(inner),
        Type::Tensor(_, dims) => dims.as_ref().is_none_or(Vec::is_empty),
        _ => false,
    }
}
