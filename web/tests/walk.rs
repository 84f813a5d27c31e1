//! A seeded random walk over the page's actions, failures among them. After each, the marks and the
//! data must still be there. `RINGSCOPE_WALK=SEED,STEPS` takes another walk.

use std::env;

use fantoccini::key::Key;

use crate::browser::{Browser, RUNNING};
use crate::collector::Collector;
use crate::process::wait_until;

const ACTIONS: u64 = 12;

/// Knuth's linear congruential generator.
struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) % limit
    }
}

#[test]
fn marks_and_data_survive_a_random_walk() {
    let Some(browser) = Browser::start() else { return };
    let walk = env::var("RINGSCOPE_WALK").unwrap_or("1,36".into());
    let (seed, steps) = walk.split_once(',').expect("RINGSCOPE_WALK is SEED,STEPS");
    let (mut dice, steps) = (Dice(seed.parse().unwrap()), steps.parse::<u64>().unwrap());
    let collector = Collector::new();
    collector.example();
    collector.write("load.csv", "time,load\n0.1,1\n0.2,5\n");
    let wrong = [collector.write("notes.txt", "No trace.\n"), collector.write("empty", "")];
    let (other, mut server) =
        (collector.serve("view", ""), Some(collector.serve("view", "example.rscope load.csv")));
    let url = server.as_ref().unwrap().url();
    browser.open(&url);
    browser.wait_for_state("ready");
    let (events, mut marks) = (browser.events(), 0);
    let fails = |words: &str| {
        browser.wait_for_text(".banner", words);
        browser.click(".banner button");
    };
    let mut bag = Vec::new();
    for step in 0..steps {
        // Each action comes once in every round.
        if bag.is_empty() {
            bag.extend(0..ACTIONS);
        }
        let action = bag.swap_remove(dice.below(bag.len() as u64) as usize);
        eprintln!("step {step}: action {action}");
        server.take_if(|_| step == steps / 2);
        browser.click(".corner .span");
        match action {
            0 => {
                // No two marks have one range, since the second would remove the first.
                let x = 300.0 + step as f64 * 11.0 % 300.0;
                browser.press(&format!("{0}{0}f", Key::Escape));
                browser.drag((x, 85.0), (x + 50.0 + (step / 27 * 9) as f64, 85.0));
                browser.press("m");
                marks += 1;
            }
            1 => (0..4).for_each(|_| {
                browser.press(["w", "s", "a", "d", "f", "t"][dice.below(6) as usize])
            }),
            2 => browser.press(&format!(
                "{}{}{}",
                Key::Down,
                Key::Right,
                ["p", "+", "r"][dice.below(3) as usize]
            )),
            3 => {
                let count = browser.text(".tabs button").lines().count() as u64;
                browser.click(&format!(".tabs button:nth-child({})", 1 + dice.below(count)));
            }
            4 => {
                browser.upload(&[wrong[dice.below(2) as usize].clone()]);
                fails("not a recording");
            }
            5 => {
                browser.connect_to(
                    &format!("{}0", other.url()),
                    ["[type=submit]", "[name=add]"][dice.below(2) as usize],
                );
                fails("token");
            }
            6 => {
                browser.click("#tab-files");
                browser.type_into(
                    ".files-panel tr:last-child input",
                    &format!("{}{step}{}", Key::Backspace.to_string().repeat(4), Key::Enter),
                );
                if server.is_none() {
                    fails("does not answer");
                }
            }
            7 => {
                browser.click("button.export");
                assert!(browser.download("rscope").starts_with(b"\x89RSCOPE"));
                browser.press(&Key::Escape.to_string());
            }
            8 => {
                browser.click("#tab-compare");
                browser.type_into(".compare-panel input", wrong[0].to_str().unwrap());
                browser.wait_for_text(".compare-panel", "not a recording");
            }
            9 => {
                browser.click("#tab-findings");
                browser.click(".finding");
            }
            10 => {
                browser.connect_to(&url, "[type=submit]");
                if server.is_none() {
                    fails("does not answer");
                }
            }
            _ if server.is_some() => {
                browser.script("window.old = true; location.reload()", &[]);
                wait_until("the page is new", || browser.script("return !window.old", &[]) == true);
            }
            _ => browser.press(&format!("/sched_wak{}{}", Key::Enter, Key::Escape)),
        }
        browser.wait_for_state("ready");
        wait_until("every mark is there", || browser.address("mark").len() == marks);
        assert_eq!(browser.events(), events);
    }
    browser.click(".corner .span");
    browser.press(&format!("{0}{0}f", Key::Escape));
    browser.filter_tracks("postgres");
    wait_until("threads are painted", || browser.pixels(RUNNING) > 0);
}
