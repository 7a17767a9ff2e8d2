//! The C rows of the benchmark table. Arguments name the groups to run; none is all.

mod builtin;
mod calls;
mod harness;
mod isolation;
mod large;
mod serving;

use harness::Bench;

type Group = (&'static str, fn(&mut Bench));

const GROUPS: [Group; 6] = [
    ("builtin", builtin::run),
    ("calls", calls::small),
    ("scaling", calls::scaling),
    ("large", large::run),
    ("serving", serving::run),
    ("isolation", isolation::run),
];

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        // This program is also the other process of two benchmarks.
        ["--echo"] => isolation::echo(),
        ["--peak", side, work] => large::print_peak(side, work),
        names => {
            let mut bench = Bench::new();
            GROUPS
                .iter()
                .filter(|(name, _)| names.is_empty() || names.contains(name))
                .for_each(|(_, group)| group(&mut bench));
        }
    }
}
