// `ranker ROUNDS`: the culprit, `mix`, is inlined into iterators, and those into `rank`.
#[inline(always)]
fn mix(value: u32) -> u32 {
    let mut value = value;
    for _ in 0..60 {
        value = (value ^ 0x9e37) + (value >> 7) * 31;
    }
    value
}

#[inline(never)]
fn rank(scores: &mut Vec<u32>) {
    scores.iter_mut().for_each(|score| *score = mix(std::hint::black_box(*score)));
    scores.sort_unstable();
}

fn main() {
    let rounds: u32 = std::env::args().nth(1).unwrap().parse().unwrap();
    let mut scores: Vec<u32> = (0..20000).collect();
    for _ in 0..rounds {
        rank(&mut scores);
    }
}
