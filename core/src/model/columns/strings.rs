//! Making a string tensor from columns.

use std::cell::OnceCell;

use smallvec::{SmallVec, smallvec};

use super::shape::{Plan, flatten};
use super::{Columns, Source, no_fill};
use crate::blob::convert::Number;
use crate::blob::element_count;
use crate::error::{Result, bail, error};
use crate::table::Value;
use crate::{Blob, DType, Strings};

pub(super) fn tensor(columns: &Columns, sources: &[Source<'_>], plan: &Plan, rows: usize) -> Result<Blob> {
    let out_of_memory = |_| error!(OutOfMemory, "cannot allocate the strings of {rows} rows");
    let (mut bytes, mut ends) = (Vec::new(), Vec::new());
    ends.try_reserve_exact(element_count(&plan.shape)?).map_err(out_of_memory)?;
    let fills: SmallVec<[OnceCell<Option<&str>>; 2]> = smallvec![OnceCell::new(); sources.len()];
    for row in 0..rows {
        for ((source, nesting), fill) in sources.iter().zip(&plan.nestings).zip(&fills) {
            let mut push = |value: Value<'_>| {
                let digits;
                let text = match value {
                    Value::Text(text) => text,
                    _ if value.is_null() => {
                        let fill = fill.get_or_init(|| columns.fill_text(source, DType::String));
                        fill.ok_or_else(|| no_fill(DType::String))?.as_bytes()
                    }
                    // A code such as 10115 is text in one table and an integer in another. A float has no one spelling.
                    Value::Number(Number::Integer(integer)) => {
                        digits = integer.to_string();
                        digits.as_bytes()
                    }
                    _ => bail!(SpecMismatch, "it is {value}, but the input takes strings"),
                };
                bytes.try_reserve(text.len()).map_err(out_of_memory)?;
                bytes.extend_from_slice(text);
                ends.push(bytes.len());
                Ok(())
            };
            flatten(source.column.value(row), nesting, &mut push)
                .map_err(|error| source.blame(row, error))?;
        }
    }
    Blob::from_strings(&plan.shape, Strings::from_ends(bytes, ends))
}
