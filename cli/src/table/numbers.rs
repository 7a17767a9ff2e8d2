//! Numbers as spreadsheets write them: with a decimal point or comma, and with marks between thousands.

use std::borrow::Cow;

use ferrule_core::Result;

use crate::error::bail;

/// What pandas, R, databases and spreadsheets write for a missing number, in any letter case.
const MISSING: [&str; 8] = ["na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n"];
/// Marks between thousands that cannot be decimal marks.
const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Mark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

impl Mark {
    fn name(self) -> &'static str {
        if self == Self::Point { "point" } else { "comma" }
    }

    /// `text` in the form that programs read, if it is a number with this decimal mark.
    pub fn normalize(self, text: &str) -> Option<Cow<'_, str>> {
        if is_plain(text) && (self == Self::Point || !text.contains('.')) {
            return Some(text.into());
        }
        let (decimal, grouping) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let unsigned = text.strip_prefix(['-', '\u{2212}', '+']).unwrap_or(text);
        let (whole, fraction) = unsigned.split_once(decimal).map_or((unsigned, None), |(a, b)| (a, Some(b)));
        let mut groups = whole.split(|c| c == grouping || SPACERS.contains(&c));
        let first = groups.next()?;
        let mut plain = String::from(if text.starts_with(['-', '\u{2212}']) { "-" } else { "" }) + first;
        for group in groups {
            let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
            (leads && group.len() == 3 && is_digits(group)).then(|| plain.push_str(group))?;
        }
        plain.extend(fraction.iter().flat_map(|digits| [".", digits]));
        (is_plain(&plain) && !unsigned.starts_with(['-', '+'])).then_some(plain.into())
    }
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `text` is a number as programs write it, such as `-1.5e3`. Words such as `inf` are not.
pub fn is_plain(text: &str) -> bool {
    fn unsigned(text: &[u8]) -> &[u8] {
        if let [b'-' | b'+', rest @ ..] = text { rest } else { text }
    }
    fn digits(text: &[u8]) -> (usize, &[u8]) {
        let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count, &text[count..])
    }
    let (whole, rest) = digits(unsigned(text.as_bytes()));
    let (fraction, rest) = if let [b'.', rest @ ..] = rest { digits(rest) } else { (0, rest) };
    whole + fraction > 0
        && match rest {
            [b'e' | b'E', exponent @ ..] => matches!(digits(unsigned(exponent)), (1.., [])),
            _ => rest.is_empty(),
        }
}

/// Whether `text` is a number with either decimal mark.
pub fn is_number(text: &str) -> bool {
    [Mark::Point, Mark::Comma].iter().any(|mark| mark.normalize(text).is_some())
}

pub fn is_missing(text: &str) -> bool {
    MISSING.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// A file's decimal mark. The first number that only one mark can explain, such as `12,5`, settles it.
pub struct Decimals {
    /// The mark, and how it is known.
    known: Option<(Mark, String)>,
    /// Whether `1.234` has a decimal point if nothing says otherwise. Where semicolons separate the fields,
    /// it is as likely to be 1234.
    prefers_point: bool,
}

impl Decimals {
    pub fn new(given: Option<Mark>, prefers_point: bool) -> Self {
        Self { known: given.map(|mark| (mark, format!("--decimal is {}", mark.name()))), prefers_point }
    }

    pub fn mark(&self) -> Option<Mark> {
        self.known.as_ref().map(|known| known.0)
    }

    /// Settles the mark, if it is still unknown and `text` shows it.
    pub fn learn(&mut self, text: &str, line: u64) {
        if self.known.is_none() && text.contains(['.', ',']) {
            match (Mark::Point.normalize(text), Mark::Comma.normalize(text)) {
                (Some(_), None) => self.settle(Mark::Point, text, line),
                (None, Some(_)) => self.settle(Mark::Comma, text, line),
                _ => {}
            }
        }
    }

    fn settle(&mut self, mark: Mark, text: &str, line: u64) {
        self.known = Some((mark, format!("line {line} has {text}")));
    }

    /// `text` in the form that programs read. Text that is no number comes back as it is.
    pub fn normalize<'a>(&mut self, text: &'a str, line: u64) -> Result<Cow<'a, str>> {
        if let Some(plain) = self.mark().and_then(|mark| mark.normalize(text)) {
            return Ok(plain);
        }
        match (&self.known, Mark::Point.normalize(text), Mark::Comma.normalize(text)) {
            (_, None, None) => Ok(text.into()),
            (Some((mark, reason)), ..) => {
                bail!("{text} is not a number with a decimal {}, though {reason}", mark.name())
            }
            (None, Some(point), Some(comma)) if point != comma => {
                if !(self.prefers_point && text.contains('.')) {
                    bail!(
                        "{text} is {point} with --decimal point, and {comma} with --decimal comma; say which"
                    );
                }
                self.settle(Mark::Point, text, line);
                Ok(point)
            }
            (None, Some(plain), _) | (None, _, Some(plain)) => Ok(plain),
        }
    }
}
