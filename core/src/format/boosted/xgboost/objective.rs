//! XGBoost's objectives: the link of each, and the margins that its `base_score` stands for.

use super::{EPSILON, Version};
use crate::error::{Result, bail, error};
use crate::format::boosted::Link;

pub fn link(objective: &str, version: Version) -> Result<Link> {
    Ok(match objective {
        "reg:quantileerror" if version >= [3, 4, 0] => Link::Sorted,
        "reg:squarederror" | "reg:linear" | "reg:squaredlogerror" | "reg:pseudohubererror" => Link::Identity,
        "reg:absoluteerror" | "reg:quantileerror" | "rank:pairwise" | "rank:ndcg" | "rank:map" => {
            Link::Identity
        }
        "reg:expectileerror" => Link::Gaps,
        "count:poisson" | "reg:gamma" | "reg:tweedie" | "survival:cox" | "survival:aft" => Link::Exp,
        "reg:logistic" => Link::Sigmoid,
        "binary:logistic" => Link::Binary(1.0),
        "binary:logitraw" => Link::BinaryMargin,
        "binary:hinge" => Link::Hinge,
        "multi:softprob" => Link::Softmax,
        "multi:softmax" => Link::BestClass,
        _ => bail!(Unsupported, "XGBoost's objective \"{objective:.60}\" is not supported"),
    })
}

/// `base_score` is one number, or since version 3.1 a list in brackets. For most objectives it is a prediction,
/// so the link is undone, in float32 as XGBoost does it.
pub fn base_margins(base_score: &str, outputs: usize, link: Link, version: Version) -> Result<Vec<f64>> {
    let numbers = base_score.trim().trim_matches(['[', ']']).split(',');
    let scores: Option<Vec<f32>> = numbers.map(|number| number.trim().parse().ok()).collect();
    let scores = scores.filter(|scores| scores.len() == 1 || scores.len() == outputs).ok_or_else(|| {
        error!(BadModel, "base_score is \"{base_score:.60}\", but should be a number or a list of {outputs}")
    })?;
    let logit = |probability: f32| {
        let bound = if version >= [3, 2, 0] { EPSILON } else { 0.0 };
        -(1.0 / probability.clamp(bound, 1.0 - bound) - 1.0).ln()
    };
    let margin = |(at, &score): (usize, &f32)| match link {
        Link::Exp => score.ln(),
        Link::Sigmoid | Link::Binary(_) => logit(score),
        Link::BinaryMargin if version < [1, 3, 1] => logit(score),
        Link::Gaps if at > 0 => {
            let gap = (score - scores[at - 1] - EPSILON).max(EPSILON);
            // The inverse of softplus.
            gap + (-(-gap).exp_m1()).ln()
        }
        _ => score,
    };
    Ok(scores.iter().enumerate().map(margin).map(f64::from).collect())
}
