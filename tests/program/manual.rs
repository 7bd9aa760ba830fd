//! The manual's examples. That they run is the drift check's concern.

use crate::support::repository;

#[test]
fn each_example_is_shown_as_typed_and_then_runs_unchanged() {
    let mut examples = 0;
    for page in std::fs::read_dir(repository("book/manual")).unwrap() {
        let text = std::fs::read_to_string(page.unwrap().path()).unwrap().replace("\r\n", "\n");
        for example in text.split("````markdown\n").skip(1) {
            let (typed, below) = example.split_once("````\n\n").unwrap();
            assert!(below.starts_with(typed), "this is not what runs below it:\n{typed}");
            examples += 1;
        }
    }
    assert!(examples > 10);
}
