//! The manual: every command and file that it shows is run or checked, and every link leads somewhere.

mod blocks;
mod commands;
mod page;
mod reader;
mod repository;
mod tools;

use self::page::Page;
use self::reader::Reader;
use self::repository::Repository;

/// What is wrong, in words for whoever edits the manual.
type Verdict = Result<(), String>;

#[test]
fn every_command_and_file_in_the_manual_works() {
    let repository = Repository::read();
    assert_none(repository.pages().iter().flat_map(|page| Reader::follow(page, &repository)).collect());
}

#[test]
fn every_link_in_the_manual_resolves() {
    let mut pages = Repository::read().pages();
    pages.push(Page::read("CHANGELOG.md"));
    assert_none(pages.iter().flat_map(Page::broken_links).collect());
}

#[test]
fn every_page_and_picture_has_a_link_to_it() {
    let repository = Repository::read();
    let linked = Vec::from_iter(repository.pages().iter().flat_map(Page::linked_files));
    let docs = repository.files.iter().filter(|file| file.starts_with("docs/"));
    assert_none(docs.filter(|file| !linked.contains(&repository::path(file))).cloned().collect());
}

#[test]
fn the_messages_that_troubleshooting_quotes_are_in_the_source() {
    let source = Repository::read().text_under(&["node/src/", "node/web/", "overlay/src/"]);
    let page = Page::read("docs/troubleshooting.md");
    let parts = Vec::from_iter(page.prose.split('"').skip(1).step_by(2).flat_map(|quote| quote.split('…')));
    assert!(!parts.is_empty());
    assert_none(parts.into_iter().filter(|part| !source.contains(part.trim())).map(String::from).collect());
}

#[test]
fn a_wrong_page_is_found_out() {
    let repository = Repository::read();
    for (text, fault) in [
        ("`sage-node host a.toml --tick 3`", "--tick"),
        ("`sage-node demo [pong|tetris]`", "tetris"),
        ("`sim run --sweep copies=1,2`", "copies"),
        ("`--advertize`", "--advertize"),
        ("`sim/scenarios/none.toml`", "no such file"),
        ("`cargo run --example none`", "no example"),
        ("```sh\nsage-node host\n```", "required"),
        ("```sh\nsage-node init a.toml\nsage-node host b.toml\n```", "b.toml"),
        ("```sh\nfrobnicate\n```", "unknown program"),
        ("```sh\ncurl -X POST http://127.0.0.1:8400/desk/close?app=poll\n```", "401"),
        ("```toml\nname = 'a'\n[[action]]\nname = 'b'\nchoises = ['c']\n```", "choises"),
        ("```toml\n[qos]\nspeed = 1\n```", "speed"),
        ("```toml\n[[crowd]]\npeople = 1\n```", "people"),
        ("```json\n{\n```", "EOF"),
        ("```js\nimport { Sauce } from \"/sage.js\";\n```", "Sauce"),
        ("From [`tug.rs`](../node/examples/tug.rs):\n```rust\nlet none = 0;\n```", "differs"),
        ("```\nsage-node\n```", "language"),
        ("[a](none.md)", "no such file"),
        ("[a](quiz.md#none)", "no such heading"),
    ] {
        let page = Page::parse("docs/wrong.md", text);
        let found = [Reader::follow(&page, &repository), page.broken_links()].concat();
        assert!(found.len() == 1 && found[0].contains(fault), "{text}: {found:?}");
    }
}

#[track_caller]
fn assert_none(faults: Vec<String>) {
    assert!(faults.is_empty(), "{} faults in the manual:\n{}", faults.len(), faults.join("\n"));
}
