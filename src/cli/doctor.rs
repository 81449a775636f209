//! `speakerd doctor`.

use clap::Args;
use serde_json::json;

use super::{CliError, CliResult, Options, block_on, client, print};
use crate::config::{Locations, Problems};
use crate::daemon::Configuration;
use crate::daemon::control::{Command, ControlRequest};
use crate::daemon::doctor::{CheckGroup, Finding, Verdict, run_doctor_without_daemon};
use crate::daemon::logging::printable;

const EXIT_CODES: &str = "Exits with 0 if nothing failed, 78 if the configuration has errors, \
    and 1 for any other failure.";

#[derive(Args)]
#[command(after_help = EXIT_CODES)]
pub struct Arguments {
    /// Leave these checks out
    #[arg(long, value_delimiter = ',', value_name = "PART")]
    skip: Vec<CheckGroup>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { skip, json }: Arguments, options: &Options) -> CliResult {
    // The findings say all that the log would.
    log::set_max_level(log::LevelFilter::Error);

    let (findings, is_valid) = examine(&skip, options)?;
    let failed = findings.iter().filter(|it| it.result == Verdict::Fail);
    let failures = failed.count();
    let shown = if json {
        print(json!({ "ok": failures == 0, "checks": findings }))
    } else {
        show(&findings, failures)
    };

    // The exit code is the verdict, even if nobody read to the end.
    match failures {
        0 => shown,
        _ if is_valid => Err(CliError::Reported),
        _ => Err(CliError::Configuration(format!(
            "error: {} has errors",
            options.locations().config.display()
        ))),
    }
}

/// Runs the checks, and also says whether the configuration is valid.
pub fn examine(skip: &[CheckGroup], options: &Options) -> CliResult<(Vec<Finding>, bool)> {
    let locations = options.locations();
    let problems = Problems::strict();
    let configuration = Configuration::load(&locations, options.simulate, &problems);
    let is_valid = configuration.is_some();

    let mut findings = vec![check_configuration(&locations, is_valid, &problems)];
    findings.extend(run_checks(configuration, skip, options)?);
    Ok((findings, is_valid))
}

fn check_configuration(locations: &Locations, is_valid: bool, problems: &Problems) -> Finding {
    const CHECK: &str = "configuration";
    const FIX: &str = "Change the lines that are shown.";

    if !is_valid {
        Finding::fail(CHECK, problems.to_string(), FIX)
    } else if !problems.is_empty() {
        Finding::warn(CHECK, problems.to_string(), FIX)
    } else {
        Finding::pass(CHECK, format!("{} is valid", locations.config.display()))
    }
}

/// Has the daemon run the checks, or runs them here if there is none.
fn run_checks(
    configuration: Option<Configuration>,
    skip: &[CheckGroup],
    options: &Options,
) -> CliResult<Vec<Finding>> {
    let command = Command::Doctor { skip: skip.into() };
    // Even with --simulate: a second log-in would throw a running daemon off its cloud.
    let request = ControlRequest {
        simulate: false,
        ..client::for_own_daemon(command, options)
    };

    let (daemon, others) = match (client::exchange(&request, options), configuration) {
        (Ok(Some((response, _))), _) => {
            let detail = "it is running, and made the checks below";
            (
                Finding::pass("daemon", detail),
                serde_json::from_value(client::result(response)?)?,
            )
        }
        (Ok(None), Some(configuration)) => {
            let detail = "it is not running, so the checks below had your rights, not its own";
            let locations = options.locations();
            let checks =
                async || Ok(run_doctor_without_daemon(configuration, &locations, skip).await?);
            (Finding::skip("daemon", detail), block_on(checks)?)
        }
        (Ok(None), None) => return Ok(Vec::new()),
        (Err(CliError::Message(cause)), _) => {
            let fix = "Use sudo. If it is frozen: sudo systemctl restart speakerd";
            (Finding::fail("daemon", cause, fix), Vec::new())
        }
        (Err(other), _) => return Err(other),
    };
    Ok(std::iter::once(daemon).chain(others).collect())
}

fn show(findings: &[Finding], failures: usize) -> CliResult {
    let widths = findings.iter().map(|finding| finding.check.chars().count());
    let width = widths.max().unwrap_or(0);

    for finding in findings {
        let verdict = match finding.result {
            Verdict::Pass => "ok",
            Verdict::Warn => "WARN",
            Verdict::Fail => "FAIL",
            Verdict::Skip => "skip",
        };
        let mut heading = format!("{verdict:4}  {:width$}", finding.check);

        let fix = finding.fix.as_ref().map(|fix| format!("fix: {fix}"));
        for line in finding.detail.lines().chain(fix.as_deref()) {
            print(format!("{heading}  {}", printable(line)).trim_end())?;
            heading = " ".repeat(width + 6);
        }
    }

    match failures {
        0 => print("\nNothing failed."),
        _ => print(format_args!("\n{failures} failed.")),
    }
}
