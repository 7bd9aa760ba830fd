//! `.keep`, `.if`, `.retry` and kills on the servers.

use serde_json::{Value, json};

use super::{TANK, book, steps};
use crate::cases::cases;
use crate::decisions::{endings, story};
use crate::support::{assert_has, block, printed_order};

#[test]
fn recorded_races_that_need_only_whole_statements_end_alike_on_the_servers() {
    let cases = cases("tests/cases/deciding").into_iter().map(|(_, case)| case);
    let cases =
        Vec::from_iter(cases.filter(|case| !case["race"].as_str().unwrap().contains("PRAGMA")));
    let race = |case: &Value| {
        let race = case["race"].as_str().unwrap();
        // MySQL has no RETURNING.
        let engines = if race.contains("RETURNING") { "postgres" } else { "postgres|mysql" };
        block(&format!("sql-race engine={engines} {}", case["options"].as_str().unwrap()), race)
    };
    let Some(book) = book(&cases.iter().map(race).collect::<String>(), "") else { return };
    let json = book.run_chapter().succeeds().json();
    for (case, block) in cases.iter().zip(json["blocks"].as_array().unwrap()) {
        for run in block["runs"].as_array().unwrap() {
            assert_eq!(
                endings(run),
                case["outcomes"].as_array().unwrap().iter().map(Value::to_string).collect()
            );
        }
    }
}

#[test]
fn an_if_decides_alike_on_every_engine() {
    let script = format!(
        "{TANK}\nSELECT :yes IS NULL;\nSELECT n > 50, n < 50, '5', 1.50, 1e20, 'it''s' FROM tank WHERE id = 1;\n.keep :yes :no :text :real :large :quote\n\
         UPDATE tank SET n = n + 1;\n\
         .if :yes AND NOT :no AND :text = '5' AND :text <> 5 AND :real = 1.5 AND :large > 1e19 AND :large < 1e21 AND :changes = 2\n\
         SELECT :quote, length(:quote), :changes;\n.end"
    );
    let Some(book) = book(&block("sql-run engine=sqlite|postgres|mysql", &script), "") else {
        return;
    };
    for run in book.runs() {
        assert_eq!(
            steps(&run).last().unwrap()["rows"],
            json!([["it's", "4", "2"]]),
            "{}",
            run["engine"]
        );
    }
}

#[test]
fn a_deadlock_is_retried_and_its_recording_draws_the_same_page() {
    let race = "A: BEGIN;\nUPDATE tank SET n = n + 1 WHERE id = 1;\nB: .retry 2\nBEGIN;\nUPDATE tank SET n = n + 1 WHERE id = 2;\n\
        A: UPDATE tank SET n = n + 1 WHERE id = 2;\nB: UPDATE tank SET n = n + 1 WHERE id = 1;\nCOMMIT;\nA: COMMIT;\nB: .end\n\
        finally: .assert :A_done AND :B_done AND :A_done + :B_done = 2\nSELECT sum(n) FROM tank;";
    let waits = "A, B: BEGIN;\nSELECT n FROM tank WHERE id = 1 FOR UPDATE;\n.keep :n\nUPDATE tank SET n = :n + 1 WHERE id = 1;\nCOMMIT;\n\
        finally: .assert SELECT n = 60 + :A_done + :B_done FROM tank WHERE id = 1";
    let chapter = [("sql-run", TANK), ("sql-race explore=kills", waits), ("sql-race", race)];
    let chapter = chapter.map(|(info, body)| block(&format!("{info} engine=postgres|mysql"), body));
    let Some(book) = book(&chapter.concat(), "") else { return };
    let runs = book.runs();
    assert_eq!(
        story(steps(&runs[0]))[7..11],
        ["B: failed 1", "B: ROLLBACK;", "A: COMMIT;", "B: began 2"]
    );
    // MySQL has already rolled its victim back.
    assert_eq!(story(steps(&runs[1]))[7..10], ["B: failed 1", "A: COMMIT;", "B: began 2"]);
    runs.iter().for_each(|run| assert_eq!(steps(run).last().unwrap()["rows"], json!([["104"]])));

    let book = book.blessed();
    let page = book.html();
    assert_has(&page, &["SET n = 60 + 1", "A was killed"]);
    let recorded = book.with("postgres = './none'\nmysql = './none'").html();
    assert_eq!(
        regex::regex!("<div class=\"sqlite-remark\">\\w+ was not available.*?</div>\n")
            .replace_all(&recorded, ""),
        page
    );
}

#[test]
fn a_failing_order_with_a_retry_repeats_on_postgresql() {
    let race = format!(
        "{TANK}\nA, B: SELECT 5;\n.keep :n\n.retry 1\nBEGIN ISOLATION LEVEL REPEATABLE READ;\nSELECT n FROM tank WHERE id = 1;\n.keep :n\n\
         UPDATE tank SET n = :n + 1 WHERE id = 1;\nCOMMIT;\n.end\nfinally: .assert :A_done OR :A_n <> 5 OR :A_done + :B_done <> 1"
    );
    let Some(book) = book(&block("sql-race engine=postgres explore", &race), "") else { return };
    let order = printed_order(&book.run_chapter().exits(1).stderr);
    book.write("src/chapter.md", block("sql-race engine=postgres error=ASSERT", &order))
        .run_chapter()
        .succeeds();
}

#[test]
fn postgresql_keeps_its_slices_casts_and_types() {
    let script = "SELECT (ARRAY[5, 6, 7])[1:changes] FROM (SELECT 2 AS changes) AS t;
        .expect {5,6}
        .parameter set :two 1+1
        SELECT 1 ORDER BY :two;
        SELECT 'ab'::char(4);
        .keep :padded
        .if :padded <> 'ab'
          .assert false
        .end";
    let race = "A: SELECT true;
        .keep :flag
        .retry 2
          SELECT false WHERE :flag;
          .keep :flag
          .again
        .end
        finally: .assert (:A_done) + (:A_done) = 2";
    let chapter =
        block("sql-run engine=postgres", script) + &block("sql-race explore engine=postgres", race);
    let Some(explored) = book(&chapter, "") else { return };
    let failure = explored.run_chapter().exits(1).stderr;
    assert_eq!(failure.matches("error: assertion failed").count(), 1, "{failure}");
    let again = block("sql-race engine=postgres error=ASSERT", &printed_order(&failure));
    explored
        .write("src/chapter.md", block("sql-run engine=postgres", script) + &again)
        .run_chapter()
        .succeeds();
}

#[test]
fn a_kept_name_with_an_at_sign_is_refused_on_the_servers() {
    let kept = "SELECT 1, 2;\n.keep :id :version";
    let slip = format!("A, B: {kept}\nSELECT @id FROM (SELECT 5 AS id) AS t;");
    let chapter = ["postgres", "mysql"]
        .map(|engine| block(&format!("sql-race engine={engine} explore"), &slip));
    let Some(slips) = book(&chapter.concat(), "") else { return };
    slips.run_chapter().fails(&[
        "`@id` is not the parameter `:id`",
        "chapter.md:4",
        "chapter.md:10",
    ]);

    let chapter = [
        block(
            "sql-run engine=mysql",
            &format!("{kept}\nSET @own = :id;\nSELECT @own, @@version, '@id';"),
        ),
        block(
            "sql-run engine=postgres",
            &format!("{kept}\nSELECT id <@id FROM (SELECT ARRAY[1] AS id) AS t;"),
        ),
    ];
    book(&chapter.concat(), "").unwrap().run_chapter().succeeds();
}
