//! `speakerd doctor`.

use clap::Args;
use serde_json::json;

use super::{Failure, Options, Outcome, block_on, client, print};
use crate::config::Problems;
use crate::daemon::Configuration;
use crate::daemon::control::{Command, Greeting};
use crate::daemon::doctor::{Finding, Part, Verdict, examine_alone};
use crate::daemon::logging::printable;

#[derive(Args)]
#[command(
    after_help = "Exits with 0 if nothing failed, 78 if the configuration has errors, and 1 for any other failure."
)]
pub struct Arguments {
    /// Leave these checks out
    #[arg(long, value_delimiter = ',', value_name = "PART")]
    skip: Vec<Part>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { skip, json }: Arguments, options: &Options) -> Outcome {
    // The findings say all that the log would.
    log::set_max_level(log::LevelFilter::Error);
    let (locations, problems) = (options.locations(), Problems::strict());
    let configuration = Configuration::load(&locations, options.simulate, &problems);
    let (is_valid, config) = (configuration.is_some(), locations.config.display());
    let fix = "Change the lines that are shown.";
    let mut findings = vec![match (is_valid, problems.is_empty()) {
        (true, true) => Finding::pass("configuration", format!("{config} is valid")),
        (true, false) => Finding::warn("configuration", problems.to_string(), fix),
        (false, _) => Finding::fail("configuration", problems.to_string(), fix),
    }];
    // Even with --simulate: a second log-in would throw a running daemon off its cloud.
    let greeting = Greeting {
        simulate: false,
        ..client::to_owner(Command::Doctor { skip: skip.clone() }, options)
    };
    match (client::exchange(&greeting, options), configuration) {
        (Ok(Some((reply, _))), _) => {
            findings.push(Finding::pass(
                "daemon",
                "it is running, and made the checks below",
            ));
            findings.extend(serde_json::from_value::<Vec<Finding>>(client::result(
                reply,
            )?)?);
        }
        (Ok(None), Some(configuration)) => {
            findings.push(Finding::skip(
                "daemon",
                "it is not running, so the checks below had your rights, not its own",
            ));
            findings.extend(block_on(async {
                Ok(examine_alone(configuration, &locations, &skip).await?)
            })?);
        }
        (Ok(None), None) => {}
        (Err(Failure::Message(cause)), _) => {
            findings.push(Finding::fail(
                "daemon",
                cause,
                "Use sudo. If it is frozen: sudo systemctl restart speakerd",
            ));
        }
        (Err(other), _) => return Err(other),
    }
    let failures = findings
        .iter()
        .filter(|finding| finding.result == Verdict::Fail)
        .count();
    let shown = if json {
        print(json!({ "ok": failures == 0, "checks": findings }))
    } else {
        show(&findings, failures)
    };
    // The exit code is the verdict, even if nobody read to the end.
    match failures {
        0 => shown,
        _ if is_valid => Err(Failure::Reported),
        _ => Err(Failure::Configuration(format!(
            "error: {config} has errors"
        ))),
    }
}

fn show(findings: &[Finding], failures: usize) -> Outcome {
    let width = findings
        .iter()
        .map(|finding| finding.check.chars().count())
        .max()
        .unwrap_or(0);
    for finding in findings {
        let mut heading = match finding.result {
            Verdict::Pass => "ok",
            Verdict::Warn => "WARN",
            Verdict::Fail => "FAIL",
            Verdict::Skip => "skip",
        };
        let mut check = finding.check.as_str();
        for line in finding
            .detail
            .lines()
            .map(str::to_owned)
            .chain(finding.fix.iter().map(|fix| format!("fix: {fix}")))
        {
            print(format!("{heading:4}  {check:width$}  {}", printable(&line)).trim_end())?;
            (heading, check) = ("", "");
        }
    }
    print(if failures == 0 {
        "\nNothing failed.".to_owned()
    } else {
        format!("\n{failures} failed.")
    })
}
