//! What a report of mistakes quotes, and what it holds back.

use crate::config::{Field, HTTP, Node, Problems, Secret, Source};

/// The report for a file whose tables may have a `name`, a `url`, and a secret `token` or `pin`.
fn report(text: &str) -> String {
    let problems = Problems::default();
    let source = Source {
        name: "test.toml".into(),
        folder: "/".into(),
        text: text.into(),
        used_at: None,
    };
    if let Some(node) = Node::parse(source, &problems) {
        let root = Field {
            key: "",
            node: &node,
            problems: &problems,
        };
        let sections = root.table_with_any_keys().unwrap().fields();
        for table in sections.filter_map(|field| field.table(&["name", "url", "token", "pin"])) {
            table.get::<String>("name");
            table.read("url", |field| field.url(HTTP));
            table.get::<Secret>("token");
            table.get::<Secret>("pin");
        }
    }
    problems.to_string()
}

#[test]
fn no_mistake_gets_a_secret_quoted() {
    for text in [
        "[a]\ntoken = '4711",
        "[a]\ntoken '4711'",
        "[a]\ntoken = { value = 4711x }",
        "[a]\ntoken =\n'4711'",
        "[a]\ntoken = 'ab\ncd 4711'",
        "[a]\ntoken = '''\n4711\n",
        "[a]\n4711ab==",
        "[plugin]\ncode = “4711”",
        "[a]\npin = 4711",
        "[a]\npin = [\n'4711',\n]",
        "[a]\npin = { value = '4711' }",
        "[a.pin]\nvalue = '4711'",
        "[a]\ntkn = '4711'",
        "[plugin]\npim = '4711'",
        "a = { name = 1, pin = '4711' }",
        "a = { name = 1, code = '4711' }",
        "[a]\nurl = 'hub/?k=4711'",
        "[a]\nurl = 'htp://me:4711@hub'",
    ] {
        let report = report(text);
        assert!(report.contains("test.toml:"), "{text}\n{report}");
        assert!(!report.contains("4711"), "{text}\n{report}");
    }
}

#[test]
fn a_harmless_line_is_quoted_beside_a_secret_one() {
    for line in ["nmae = 'kitchen'", "name = kitchen", "name = 7"] {
        let report = report(&format!("[a]\ntoken = '4711'\n{line}\npin = '4711'"));
        assert!(report.contains(line), "{report}");
        assert!(!report.contains("4711"), "{report}");
    }
}
