//! Replays what real servers and their clients did. See `tests/cases/README.md`.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use super::{book, steps, steps_of_blocks};
use crate::cases::{assert_race_agrees, cases, race};
use crate::support::{block, each};

/// `MDBOOK_SQLITE_REPEATS=100` shows that they repeat.
#[test]
fn races_agree_with_what_the_servers_did() {
    let cases = [cases("tests/cases/postgres"), cases("tests/cases/mysql")].concat();
    let repeats = std::env::var("MDBOOK_SQLITE_REPEATS").map_or(1, |count| count.parse().unwrap());
    let chapter: String = cases.iter().map(|(_, case)| race(case)).collect();
    let Some(book) = book(&chapter.repeat(repeats), "") else { return };
    let json = book.run_chapter().succeeds().json();
    let blocks = json["blocks"].as_array().unwrap();
    assert_eq!(blocks.len(), cases.len() * repeats);
    for (index, (block, (name, case))) in blocks.iter().zip(cases.iter().cycle()).enumerate() {
        assert_eq!(block["runs"][0]["engine"]["name"], case["engine"]);
        assert_race_agrees(name, case, steps(&block["runs"][0]));
        assert_eq!(block["runs"], blocks[index % cases.len()]["runs"], "{name}");
    }
}

#[test]
fn servers_answer_as_a_fresh_install_does() {
    let cases = cases("tests/cases/stock");
    let blocks = |(_, case): &(String, Value)| {
        let before = format!("SELECT 1;\n{}", case["before"].as_str().unwrap());
        block(&format!("sql-run fresh engine={}", case["engine"]), &before) + &race(case)
    };
    let Some(book) = book(&cases.iter().map(blocks).collect::<String>(), "") else { return };
    let blocks = steps_of_blocks(&book);
    assert_eq!(blocks.len(), 2 * cases.len());
    for ((name, case), pair) in cases.iter().zip(blocks.chunks(2)) {
        assert_race_agrees(name, case, &pair[1]);
    }
}

#[test]
fn samples_load_as_in_the_real_clients() {
    for (name, case) in cases("tests/cases/load") {
        let wanted = case["steps"].as_array().unwrap();
        let script: Vec<_> = wanted.iter().map(|step| step["sql"].as_str().unwrap()).collect();
        let settings =
            format!("engine = {}\nfrom = 'sample'\ndatabases.sample = 'main.sql'", case["engine"]);
        let Some(book) = book(&block("sql-run", &script.join("\n")), &settings) else { return };
        for (file, content) in case["load"].as_object().unwrap() {
            match content["base64"].as_str() {
                Some(encoded) => book.write(file, BASE64_STANDARD.decode(encoded).unwrap()),
                None => book.write(file, content.as_str().unwrap()),
            };
        }
        assert_eq!(each(&book.steps(), "rows"), each(wanted, "rows"), "{name}");
    }
}
