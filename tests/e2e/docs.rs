//! The manual, held against the product.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::Speaker;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn files_below(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let files = entries.flat_map(|path| {
        if path.is_dir() {
            files_below(&path, extension)
        } else {
            vec![path]
        }
    });
    files
        .filter(|path| path.extension().is_some_and(|own| own == extension))
        .collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    let readmes = Path::new(ROOT)
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|it| it == "md"));
    readmes
        .chain(files_below(&Path::new(ROOT).join("docs"), "md"))
        .map(|page| (page.clone(), fs::read_to_string(page).unwrap()))
        .collect()
}

#[test]
fn every_toml_example_passes_check() {
    let (mut checked, mut failures) = (0, Vec::new());
    for (page, text) in pages() {
        for block in text
            .split("```toml\n")
            .skip(1)
            .map(|rest| rest.split_once("```").unwrap().0)
        {
            let speaker = Speaker::new("");
            speaker.write("speakerd.toml", block);
            let output = speaker.run(&["check"]);
            failures.extend((!output.status.success()).then(|| {
                format!(
                    "{}:\n{}",
                    page.display(),
                    String::from_utf8_lossy(&output.stderr)
                )
            }));
            checked += 1;
        }
    }
    assert!(
        checked > 20 && failures.is_empty(),
        "{checked} checked\n{}",
        failures.join("\n")
    );
}

#[test]
fn every_module_imports_only_from_lower_rows_of_the_diagram() {
    let diagram = include_str!("../../docs/architecture.md")
        .split("```")
        .nth(1)
        .unwrap();
    let rows: Vec<Vec<&str>> = diagram
        .lines()
        .skip(1)
        .map(|line| line[..26].split_whitespace().collect())
        .collect();
    let row_of = |module: &str| rows.iter().position(|row| row.contains(&module));
    let source = Path::new(ROOT).join("src");
    for path in files_below(&source, "rs") {
        let within = path.strip_prefix(&source).unwrap().to_str().unwrap();
        let Some((module, _)) = within.split_once('/').filter(|_| !within.contains("tests")) else {
            continue;
        };
        let text = fs::read_to_string(&path).unwrap();
        for rest in text
            .split("#[cfg(test)]\nmod tests {")
            .next()
            .unwrap()
            .split("crate::")
            .skip(1)
        {
            let named = if rest.starts_with('{') {
                rest.split('}').next()
            } else {
                rest.split([':', ';']).next()
            };
            for used in named
                .unwrap()
                .split(|c: char| !c.is_alphabetic())
                .filter(|used| *used != module && row_of(used).is_some())
            {
                assert!(
                    row_of(used).unwrap() > row_of(module).expect(module),
                    "{within} uses {used}"
                );
            }
        }
    }
}
