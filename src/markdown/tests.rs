use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{scan, splice};

const PROSE: [&str; 10] = [
    "Plain *prose* with \"quotes\" -- and é.  \nA hard break.",
    "# Heading {#id}",
    "| a | b |\n|---|---|\n| `{{#sql SELECT 1}}` | 2 |",
    "````markdown\n```sql-run\nSELECT 1;\n```\n````",
    "~~~\n```sql-race\n{{#sqlite-version}}\n```\n~~~",
    "<!--\n\n```sql-run\nSELECT 1;\n```\n\n{{#sql SELECT 1}} -->",
    "```sql\nSELECT 'left alone';\n```",
    "<div>\n\t<b>html</b>\n</div>",
    "[link]: <a b> 'title'",
    "{{#title Other}} {{ not ours }}",
];

/// Each pair holds the prefix of a block's first line, and the prefix of its other lines.
const CONTAINERS: [(&str, &str); 9] = [
    ("", ""),
    ("  ", "  "),
    ("> ", "> "),
    ("> [!NOTE]\n> ", "> "),
    ("- ", "  "),
    ("1. item\n   - nested\n     ", "     "),
    ("-\titem\n\n\t", "\t"),
    ("> - > ", ">   > "),
    ("[^note]: text\n\n    ", "    "),
];

/// Generates a part of a chapter, and the same part with `@` for whatever is ours.
fn part() -> impl Strategy<Value = (String, String)> {
    let fence = prop::sample::select(vec!["```", "~~~", "`````"]);
    prop_oneof![
        prop::sample::select(&PROSE[..]).prop_map(|text| (text.into(), text.into())),
        Just((
            "Has {{#sql SELECT '}}' * 2}} and {{#sqlite-version}}.".into(),
            "Has @ and @.".into()
        )),
        (prop::sample::select(&CONTAINERS[..]), fence).prop_map(|((first, rest), fence)| {
            let block = format!("{fence}sql-run\n{rest}SELECT\n{rest}\t1;\n{rest}{fence}");
            (format!("{first}{block}\n\nend"), format!("{first}@\n\nend"))
        }),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn bytes_outside_our_blocks_never_change(parts in prop::collection::vec(part(), 0..6), line_end in prop::sample::select(vec!["\n", "\r\n"])) {
        let (chapter, expected): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let [chapter, expected] = [chapter, expected].map(|parts| parts.join("\n\n").replace('\n', line_end));
        let scan = scan(&chapter, |_, _| false);
        prop_assert!(scan.problems.is_empty(), "{:?}", scan.problems);
        prop_assert_eq!(splice(&chapter, &scan.sites, |_, _| "@".into()), expected);
    }

    #[test]
    fn any_text_scans_into_sites_that_do_not_overlap(fragments in prop::collection::vec(prop::sample::select(vec![
        "```", "~~~", "`", "sql-run", "\n", "\n", "\r", "> ", "- ", "\t", "    ", "{{#sql ", "{{#include ", "}}", "{", "'", "--", "/*", "<!--", "-->", "<div>", "\u{feff}", "é", "|",
    ]), 0..25)) {
        let chapter = fragments.concat();
        let scan = scan(&chapter, |_, _| false);
        let same = splice(&chapter, &scan.sites, |site, _| chapter[site.range.clone()].replace('\n', "\0"));
        prop_assert_eq!(same.replace('\0', "\n"), chapter);
    }
}
