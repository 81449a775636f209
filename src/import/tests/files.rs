//! References to other files.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use super::support::{api, tools};
use crate::import::{Imported, Options, import_file};

/// A folder with `api/main.json` in it, and a file outside `api`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::create_dir_all(folder.0.path().join("api/parts")).unwrap();
        folder.write("../outside.yaml", "{ type: boolean }");
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join("api").join(name), text).unwrap();
    }

    /// Imports a document whose one optional parameter, `it`, has its schema at `reference`.
    fn import(&self, reference: &str) -> Imported {
        let parameter = json!({ "name": "it", "in": "query", "schema": { "$ref": reference } });
        let mut document = api(json!({ "parameters": [parameter] }));
        document["Own"] = json!({ "type": "number" });
        self.write("main.json", &document.to_string());
        import_file(&self.0.path().join("api/main.json"), &Options::default()).unwrap()
    }

    fn type_at(&self, reference: &str) -> String {
        let imported = self.import(reference);
        assert_eq!(imported.left_out, [""; 0]);
        tools(&imported)[0]["params"]["it"]["type"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    #[track_caller]
    fn assert_refused(&self, reference: &str, reason: &str) {
        let left_out = self.import(reference).left_out;
        assert!(
            left_out.len() == 1 && left_out[0].contains(reason),
            "{left_out:?}"
        );
    }
}

#[test]
fn a_reference_may_name_a_whole_file_or_a_part_of_one() {
    let folder = Folder::new();
    folder.write(
        "my types.yaml",
        "type: boolean\n$defs: { A: { type: integer } }",
    );

    assert_eq!(folder.type_at("my types.yaml"), "boolean");
    assert_eq!(folder.type_at("./my%20types.yaml#/$defs/A"), "integer");
}

#[test]
fn a_reference_counts_from_the_file_that_holds_it() {
    let folder = Folder::new();
    folder.write(
        "parts/a.yaml",
        "$ref: '#/$defs/A'\n$defs: { A: { $ref: b.json } }",
    );
    folder.write("parts/b.json", r#"{ "$ref": "../main.json#/Own" }"#);
    assert_eq!(folder.type_at("parts/a.yaml"), "number");
}

#[test]
fn a_path_may_be_in_a_file_of_its_own() {
    let folder = Folder::new();
    folder.write(
        "main.yaml",
        "openapi: 3.0.3\npaths: { /a: { $ref: parts/a.yaml } }",
    );
    folder.write("parts/a.yaml", "get: { $ref: get.yaml }");
    folder.write("parts/get.yaml", "operationId: look");

    let imported = import_file(&folder.0.path().join("api/main.yaml"), &Options::default());
    assert_eq!(tools(&imported.unwrap())[0]["name"], "service.look");
}

#[test]
fn files_that_refer_to_each_other_are_a_circle() {
    let folder = Folder::new();
    folder.write("a.yaml", "$ref: b.yaml");
    folder.write("b.yaml", "$ref: a.yaml");
    folder.assert_refused("a.yaml", "in a circle");
}

#[test]
fn nothing_outside_the_folder_is_read() {
    let folder = Folder::new();
    let outside = folder.0.path().join("outside.yaml");
    std::os::unix::fs::symlink(&outside, folder.0.path().join("api/link.yaml")).unwrap();

    let absolute = outside.to_str().unwrap();
    for reference in [
        "../outside.yaml",
        "link.yaml",
        absolute,
        &format!("file://{absolute}"),
    ] {
        folder.assert_refused(reference, "outside the document's folder");
    }
}

#[test]
fn a_url_is_not_fetched_and_its_credentials_are_not_shown() {
    Folder::new().assert_refused(
        "https://user:secret@types.invalid/a.json?key=secret#/A",
        "refers to https://types.invalid/a.json#/A, and nothing is fetched",
    );
}

#[test]
fn a_file_that_cannot_be_used_is_named_with_the_cause() {
    let folder = Folder::new();
    folder.write("broken.yaml", "a: [");
    folder.write("empty.yaml", "");
    let huge = fs::File::create(folder.0.path().join("api/huge.yaml")).unwrap();
    huge.set_len(16 << 20).unwrap();

    folder.assert_refused(
        "absent.yaml",
        "absent.yaml, which cannot be read: No such file",
    );
    folder.assert_refused("broken.yaml", "broken.yaml, which cannot be read as YAML");
    folder.assert_refused("empty.yaml#/A", "empty.yaml#/A, which the document lacks");
    folder.assert_refused("parts", "parts, which is not an ordinary file");
    folder.assert_refused("huge.yaml", "16 MiB in all");
}
