//! Finds the features that LightGBM's lists of pandas categories belong to.
//!
//! The file has a list for each categorical column of the training frame, in order, but does not say which
//! columns those were. Mostly they are the categorical features. But an ordered column becomes a numerical
//! feature, and a column of integers can be declared categorical.

use serde_json::Value;

/// What the file tells of a feature's training data.
pub struct Feature {
    is_categorical: bool,
    /// The smallest and largest value. `None` if the feature was constant, or nearly so.
    range: Option<(f64, f64)>,
}

impl Feature {
    /// `info` is the feature's item of `feature_infos`: `[min:max]`, `code:code:...` or `none`.
    pub fn new(info: &str, is_declared_categorical: bool) -> Self {
        let is_numerical = info.starts_with('[');
        let values = info.trim_matches(['[', ']']).split(':').filter_map(|value| value.parse::<f64>().ok());
        // Among the codes, -1 stands for missing values.
        let values = values.filter(|&value| is_numerical || value >= 0.0);
        let range = values.clone().reduce(f64::min).zip(values.reduce(f64::max));
        Self { is_categorical: is_declared_categorical || !is_numerical && range.is_some(), range }
    }

    /// Whether its values can be the codes of `count` categories.
    fn admits(&self, count: usize) -> bool {
        self.range
            .is_none_or(|(min, max)| min >= 0.0 && max < count as f64 && min.fract() + max.fract() == 0.0)
    }

    fn spans(&self, count: usize) -> bool {
        self.range == Some((0.0, count as f64 - 1.0))
    }
}

/// The feature of each list, or `None` for a list that could belong to several features or to none.
pub fn place(lists: &[Vec<Value>], features: &[Feature]) -> Vec<Option<usize>> {
    // Which features may take a list, from the usual case to the rare one. The first that places all decides.
    let rules: [fn(&Feature, usize) -> bool; 3] = [
        |feature, count| feature.is_categorical && feature.admits(count),
        |feature, count| feature.is_categorical && feature.admits(count) || feature.spans(count),
        Feature::admits,
    ];
    let by_rule = |fits: fn(&Feature, usize) -> bool| {
        // A list has only one place if taking the first that fit and taking the last that fit agree on it.
        let (mut forward, mut backward) = (features.iter().enumerate(), features.iter().enumerate());
        let first = |list: &Vec<Value>| Some(forward.find(|(_, feature)| fits(feature, list.len()))?.0);
        let last = |list: &Vec<Value>| Some(backward.rfind(|(_, feature)| fits(feature, list.len()))?.0);
        let first: Vec<usize> = lists.iter().map(first).collect::<Option<_>>()?;
        let last: Vec<usize> = lists.iter().rev().map(last).collect::<Option<_>>()?;
        Some(first.into_iter().zip(last.into_iter().rev()).map(|(a, b)| (a == b).then_some(a)).collect())
    };
    rules.into_iter().find_map(by_rule).unwrap_or_else(|| vec![None; lists.len()])
}
