//! The course under `mdbook serve`, and built from nothing.

use crate::books::{Book, lessons};
use crate::{report, seconds, side_by_side};

pub fn serve() {
    let (course, lessons) = (Book::course(), lessons());
    course.run("bless");
    let after_bless = seconds(|| course.preprocess());
    let mut saves = 0;
    for lesson in &lessons {
        // Every block of lesson 1 starts from a value above it, so the whole lesson runs.
        let whole = || {
            saves += 1;
            course.preprocess_edited(&lessons[0], &format!("{{{{#sql SELECT {saves}}}}}"));
            course.preprocess();
        };
        let (twice, prose) = side_by_side(whole, || course.preprocess_edited(lesson, "Prose."));
        report(
            &format!("Lesson 1 run, prose in {lesson}"),
            (twice / 2.0, prose),
            "at most 2",
            |ratio| ratio <= 2.0,
        );
    }
    course.forget();
    let cold = seconds(|| course.preprocess());
    report("`serve` after `bless`, with no cache (one run)", (after_bless, cold), "none", |_| true);
}

pub fn course() {
    let course = Book::course();
    let first = seconds(|| course.run("check"));
    report(
        "`check` of the course: again, first (one run)",
        (seconds(|| course.run("check")), first),
        "none",
        |_| true,
    );
}
