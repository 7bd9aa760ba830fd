//! The words that we add to a page. Each language is a data file, and a book may bring its own.

mod crashes;
mod decisions;
mod sentences;

use std::fmt::Display;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex, regex};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::problem::suggest;

const ENGLISH: &str = include_str!("en.toml");
const LANGUAGES: [(&str, &str); 1] = [("es", include_str!("es.toml"))];

macro_rules! words {
    ($($name:ident)*) => {
        #[derive(Serialize, Deserialize)]
        pub struct Words { $(pub $name: &'static str),* }
    };
}

words! {
    checksum needs needs_unchecked same_on same_as_recorded on_other_version other_result no_error_there
    result reveal error no_rows one_more_row more_rows cut_short empty_text query_plan
    cost repeated counting fetch_one fetch_some fetch_begins fetch_goes_on finish open_query
    asserted check_fails holds_true time_passes files kill

    killed quit bailed lost rolls_back not_run

    program runs_alone run_alike what_ran keep_as if_true otherwise one_attempt attempts again
    test_true test_false attempt_of attempt_failed goes_back gave_up client_gave_up client_killed
    covers_one_attempt covers_attempts covers_own_attempts covers_kill never_run told

    setup finally afterwards timeline clock waits_for waits refused went_on went_on_at_once
    failed_after_wait timed_out killed_waiting blocked_by stale holds no_lock file_lock wal_read
    wal_write on_file in_transaction no_transaction reading writing excluding waiting contested
    first_waiter_wins server_picks_waiter waits_for_prepared
    differences no_differences no_later_differences parting wording results_differ every_variant unseen_rows_differ
    not_run_here timeline_of same_outcomes differs succeeds

    one_order orders one_outcome outcomes thousands explored each_run merged share example other_outcomes
    instant_steps assumption assumption_with_sleep any_timeout assumes_first_waiter assumes_same_waiter

    every_kill every_power_cut some_power_cuts over kill_model power_model recovered
    on_disk kill_leaves power_cut_leaves closing start create write truncate delete sync sync_folder
    commit_returns
    rows_left_out outcomes_left_out no_commit one_commit commits crash_share crash_at_start kill_at
    power_cut_keeps power_cut_loses lost_create
    lost_write lost_writes lost_truncate lost_delete corrupt sound lost_commit half_done safe
    no_harm_found finally_fails means_safe safe_commits means_safe_commits means_lost_commit means_half_done means_corrupt
    kills_compared power_cuts_compared
    each_variant all_tried some_tried

    case median range ratio syncs files_created chart bars logarithmic measured_on

    unrecorded unmeasured not_here broken

    remembers as_name answer starts_empty starts_from starts_unseen starts_anew keeps
    in_your_shell download too_large unpublished unpublished_file paste_each replay replay_setup
    replay_clients replay_steps

    edit attempt run stop reset undo_reset close editor not_kept downloading starting running
    stopped ran stale_run run_failed cannot_load too_slow no_worker wait_longer check_connection
    check_policy only_sql schema_changes no_change no_net_change too_many_changes judged_by_rows
    judged_by_order judged_by_plan judged_by_tables judged_by_error not_judged solved
    solved_earlier failed no_query right wrong wrong_order wrong_columns wrong_column_order
    wrong_type row_counts no_plan right_plan wrong_plan not_partial right_tables wrong_tables
    table_missing table_extra table_columns table_differs not_committed right_error no_error
    rows_missing rows_extra

    expects schema refers primary_key changes_to added removed changed
}

fn placeholder() -> &'static Regex {
    regex!(r"\{([1-9])\}")
}

pub fn fill(template: &str, arguments: &[&dyn Display]) -> String {
    let argument =
        |found: &Captures<'_>| arguments[usize::from(found[1].as_bytes()[0] - b'1')].to_string();
    placeholder().replace_all(template, argument).into_owned()
}

pub struct WordsMistake {
    pub span: Range<usize>,
    pub title: String,
    pub help: Option<String>,
}

fn parse(ours: &str) -> Map<String, Value> {
    toml::from_str(ours).expect("our own words are tested")
}

impl Words {
    /// Loads the words for a language tag such as `es` or `es-MX`. The book's `own` file overrides
    /// ours, and English stands in for whatever neither has.
    pub fn of(language: &str, own: &str) -> Result<&'static Self, WordsMistake> {
        let code = language.split(['-', '_']).next().unwrap_or_default();
        let mut words = parse(ENGLISH);
        let ours = LANGUAGES.iter().filter(|(known, _)| known.eq_ignore_ascii_case(code));
        words.extend(ours.flat_map(|(_, file)| parse(file)));
        let own: std::collections::BTreeMap<String, toml::Spanned<String>> = toml::from_str(own)
            .map_err(|error| WordsMistake {
                span: error.span().unwrap_or_default(),
                title: error.message().into(),
                help: None,
            })?;
        for (name, text) in own {
            let mistake = |title, help| WordsMistake { span: text.span(), title, help: Some(help) };
            let Some(usual) = words.get(&name).and_then(Value::as_str) else {
                return Err(mistake(
                    format!("unknown key `{name}`"),
                    suggest(&name, words.keys().map(String::as_str)),
                ));
            };
            let placeholders = |text: &str| {
                placeholder()
                    .find_iter(text)
                    .map(|found| found.as_str().to_owned())
                    .collect::<std::collections::BTreeSet<_>>()
            };
            if placeholders(text.get_ref()) != placeholders(usual) {
                return Err(mistake(
                    format!("`{name}` has the wrong placeholders"),
                    format!("use the same placeholders as the built-in text: {usual}"),
                ));
            }
            words.insert(name, text.into_inner().into());
        }
        let words: &'static Value = Box::leak(Box::new(words.into()));
        Ok(Box::leak(Box::new(Self::deserialize(words).expect("English has every word"))))
    }

    pub fn english() -> &'static Self {
        static WORDS: LazyLock<Option<&Words>> = LazyLock::new(|| Words::of("en", "").ok());
        WORDS.expect("an empty file has no mistake")
    }
}

#[cfg(test)]
#[test]
fn each_of_our_languages_has_every_word_with_its_placeholders() {
    for (code, file) in LANGUAGES {
        assert!(Words::of("en", file).is_ok(), "{code}");
        assert!(parse(file).keys().eq(parse(ENGLISH).keys()), "{code}");
    }
}
