use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::split::split;
use super::{Fence, Found, Kind, ParseContext, Recognition, parse_chapter};
use crate::engine::registry::Catalog;
use crate::inputs::Inputs;
use crate::limits::Limits;
use crate::transcript::Dialect;

/// These pieces mean something to the parser, so that random scripts get past its first check.
const FRAGMENTS: &str = "SELECT 1|;|;|\n|\n|\n| | |\t|'|\"|`|[|]|(|)|--|/*|*/|#|:|A:|\"a b\":|finally:|é|\u{feff}|\\|\r|\0|\
    CREATE TRIGGER t BEGIN|END|PRAGMA|foreign_keys|=|.|.assert |.repeat |.vary |.import |<<END|.read |\
    .parameter set |.print |.mode |.sleep |.kill|-|--skip|x|2|${x}|${|}|$$|E|\
    COPY t FROM stdin|\\.|\\c |\\copy t from |\\G|DELIMITER |USE |/*!|CREATE PROCEDURE p() |IF |THEN |BEGIN ATOMIC |engine=mysql|engine=postgres|from=|name=|error=|,";

fn text(most_fragments: usize) -> impl Strategy<Value = String> {
    let fragment = prop::sample::select(FRAGMENTS.split('|').collect::<Vec<_>>());
    prop::collection::vec(fragment, 0..most_fragments).prop_map(|fragments| fragments.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn parsing_never_panics_and_points_inside_the_block(options in text(4), body in text(30)) {
        let fence = |kind| Found::Fence(Fence { line: 1, recognition: Recognition::Exact(kind), options: options.clone(), text: body.clone() });
        let found = [Found::Query(body.clone(), 1), fence(Kind::Run), fence(Kind::Race), fence(Kind::Bench)];
        let chapter = parse_chapter(found.iter(), ParseContext { samples: &[], vocabulary: &Catalog::new(None), files: &Inputs::default(), limits: &Limits::default() });
        prop_assert_eq!(chapter.items.len(), found.len());
        for problem in chapter.problems {
            prop_assert!(problem.place.line <= 2 + body.matches('\n').count(), "{problem:?}");
        }
    }

    #[test]
    fn splitting_loses_no_code(script in text(30), engine in prop::sample::select(&[Dialect::Sqlite, Dialect::Postgres, Dialect::Mysql][..])) {
        let split = split(engine, &script, false);
        let pieces = split.pieces.iter().flat_map(|piece| piece.above.iter().chain([&piece.text]).chain(&piece.beside));
        let kept: String = pieces.chain(&split.below).copied().collect();
        // A delimiter with no statement before it is dropped, as a stray semicolon is.
        prop_assume!(!script.contains("DELIMITER"));
        let code = |text: &str| {
            let mut characters: Vec<_> = text.chars().filter(|c| !c.is_whitespace() && !";\u{feff}".contains(*c)).collect();
            characters.sort_unstable();
            characters
        };
        prop_assert_eq!(code(&kept), code(&script));
    }
}

#[test]
fn near_misses_are_recognised_and_other_languages_are_not() {
    let recognition = |info| Kind::recognise(info).map(|(recognition, _)| recognition);
    assert_eq!(recognition("SQL-Run,hide"), Some(Recognition::Exact(Kind::Run)));
    for info in [
        "sql_run",
        "sql,run",
        "sql run",
        "sql-rnu",
        "sqlrun",
        "slq-run",
        "sqlite-run",
        "run-sql",
        "{.sql-run}",
        "sql sql-run",
        "sql–run",
        "sql,editable,sql-run",
        "sql,editable,run",
        "text linenos {.sql-run}",
    ] {
        assert_eq!(recognition(info), Some(Recognition::NearMiss(Kind::Run)), "{info}");
    }
    assert_eq!(recognition("sql-benchmark"), Some(Recognition::NearMiss(Kind::Bench)));
    assert_eq!(recognition("py-run"), Some(Recognition::NearMiss(Kind::Python)));
    for info in [
        "",
        "sql",
        "sqlite",
        "sql,ignore",
        "sql title=run.sql",
        "plsql",
        "python",
        "pycon",
        "rust,no_run",
    ] {
        assert_eq!(recognition(info), None, "{info}");
    }
}

#[test]
fn any_bytes_come_back_from_their_text() {
    use super::server::bytes::{from_text, to_text};
    let bytes = ["é\0\u{10fe41}\u{10ffff}".as_bytes(), &Vec::from_iter(0..=255)].concat();
    assert_eq!(from_text(&to_text(&bytes)), bytes);
}
