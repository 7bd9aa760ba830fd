//! The course under `mdbook serve`, and built from nothing.

use crate::books::{Book, lessons};
use crate::{report, seconds, side_by_side};

pub fn serve() {
    let (course, lessons) = (Book::course(), lessons());
    course.run("bless");
    let after_bless = seconds(|| course.preprocess());
    let mut saves = 0;
    // The blocks of lesson 1 start from a value above them, so a new value has them all run.
    let run_lesson = || {
        saves += 1;
        course.preprocess_edited(&lessons[0], &format!("{{{{#sql SELECT {saves}}}}}"));
    };
    let (whole, _) = side_by_side(run_lesson, || {});
    for lesson in &lessons {
        let save = || {
            saves += 1;
            course.preprocess_edited(lesson, &"Prose.\n".repeat(saves));
        };
        let times = (whole, side_by_side(save, || {}).0);
        report(&format!("Lesson 1 run, prose in {lesson}"), times, "at most 2", |ratio| {
            ratio <= 2.0
        });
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
