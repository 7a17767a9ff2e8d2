//! Shows a classifier's scores as its best classes.

use ferrule_core::{Blob, DType, Kind, Labels, Result};

use super::scalar::Scalar;
use super::to_text::{WHOLE_AXIS, cells, shown, with_hanging_indent};
use crate::terminal::printable;

const SHOWN_CLASSES: usize = 5;

/// The lines that show the best classes of each row. `None` unless `scores` has a row of scores for each input,
/// or if it is a sequence of maps that are short enough to show whole.
pub fn lines(scores: &Blob, labels: &Labels) -> Result<Option<Vec<String>>> {
    let classes = labels.count();
    let rows = match (scores.kind(), scores.shape()) {
        _ if scores.count() == 0 || scores.dtype() == Some(DType::String) => return Ok(None),
        (Kind::Sequence, _) if classes > WHOLE_AXIS => scores.count(),
        (Kind::Tensor, [_]) if scores.count() == classes => 1,
        (Kind::Tensor, &[rows, _, ..]) if scores.count() == rows as usize * classes => rows as usize,
        _ => return Ok(None),
    };
    let names = labels.to_blob()?;
    let mut all = Vec::new();
    for row in shown(rows, WHOLE_AXIS) {
        let Some(row) = row else {
            all.push("...".into());
            continue;
        };
        let lines = match scores.parts().get(row).map(Blob::parts) {
            Some([keys, values]) => best(keys, values, 0)?,
            _ => best(&names, scores, row * classes)?,
        };
        all.extend(with_hanging_indent(&format!("{row}: "), lines));
    }
    Ok(Some(all))
}

/// A line for each of the best of `names`, whose scores start at the position `first`.
fn best(names: &Blob, scores: &Blob, first: usize) -> Result<Vec<String>> {
    let scored = (0..names.count()).map(|class| Ok((class, Scalar::at(scores, first + class)?)));
    let mut scored: Vec<(usize, Scalar)> = scored.collect::<Result<_>>()?;
    // A NaN comes last, and equal scores keep their order.
    let rank = |score: &Scalar| match score {
        Scalar::Integer(score) => *score as f64,
        _ => score.float().filter(|score| !score.is_nan()).unwrap_or(f64::NEG_INFINITY),
    };
    scored.sort_by(|(_, a), (_, b)| rank(b).total_cmp(&rank(a)));
    let (classes, scores): (Vec<_>, Vec<_>) = scored.into_iter().take(SHOWN_CLASSES).unzip();
    let cells = cells(&scores);
    let width = cells.iter().map(String::len).fold(0, usize::max);
    let name = |class| match names.dtype() {
        Some(DType::String) => {
            Ok(printable(&String::from_utf8_lossy(names.strings()?.get(class).unwrap_or_default()))
                .to_string())
        }
        _ => Scalar::at(names, class).map(|label| label.to_string()),
    };
    classes
        .into_iter()
        .zip(cells)
        .map(|(class, cell)| Ok(format!("{cell:>width$}  {}", name(class)?)))
        .collect()
}
