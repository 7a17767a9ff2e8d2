//! Blobs to and from the forms that users have: JSON, NumPy's files and the terminal.

pub mod from_json;
pub mod from_numpy;
pub mod scalar;
pub mod to_json;
pub mod to_numpy;
pub mod to_text;
pub mod top_labels;
