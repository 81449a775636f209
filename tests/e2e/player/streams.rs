//! Servers that redirect, break, stall or send no audio.

use std::fs;
use std::process::Command;
use std::time::Duration;

use super::server::{Request, Server};
use super::support::*;
use crate::support::write_wav;

fn song(name: &str) -> Vec<u8> {
    fs::read(fixture(name)).unwrap()
}

fn allowing(server: &Server) -> String {
    format!("hosts = ['{}']\n", server.address)
}

#[test]
fn only_the_integrators_url_may_lead_outside_the_hosts() {
    let outside = Server::start(|mut request| request.send_whole(song("tone.mp3")));
    let target = outside.url("/song.mp3");
    let inside = Server::start(move |mut request| match request.path.as_str() {
        "/list.pls" => request.send_whole(format!("[playlist]\nFile1={target}")),
        _ => request.redirect(&target),
    });
    let station = format!("stations.Jazz = '{}'", inside.url("/list.pls"));
    let speaker = running_with(&(allowing(&inside) + &station));

    for url in [
        outside.url("/song.mp3"),
        inside.url("/moved"),
        inside.url("/list.pls"),
    ] {
        assert_fails(&play(&speaker, &url), "denied", "`hosts`");
    }
    assert!(outside.requests().is_empty());
    assert_eq!(play(&speaker, "jazz")["title"], "Jazz");
}

/// Breaks off in the middle, then stalls, and then sends the rest.
fn send_unreliably(mut request: Request) {
    let body = song("tone.flac");
    let (from, length) = (request.from, body.len());
    let has_ranges = request.path == "/ranges" && from > 0;
    let head = if has_ranges {
        format!(
            "206 Partial Content\r\nContent-Range: bytes {from}-{}/{length}",
            length - 1
        )
    } else {
        "200 OK".to_owned()
    };

    let start = if has_ranges { from } else { 0 };
    request.send(format!(
        "HTTP/1.1 {head}\r\nContent-Length: {}\r\n\r\n",
        length - start
    ));
    request.send(&body[start..length * (request.number + 2).min(4) / 4]);
    if request.number == 1 {
        request.stall();
    }
}

#[test]
fn a_file_whose_connection_breaks_or_stalls_plays_once_and_whole() {
    let server = Server::start(send_unreliably);
    std::thread::scope(|scope| {
        for path in ["/ranges", "/no-ranges"] {
            let server = &server;
            scope.spawn(move || {
                let speaker = running_with(&allowing(server));
                assert_eq!(play(&speaker, &server.url(path))["state"], "playing");
                let status = wait_for(&speaker, "state", "stopped");
                assert!(status["last_error"].is_null(), "{status}");
                assert!((seconds_of_sound(&speaker) - 1.0).abs() < 0.02, "{path}");
            });
        }
    });
}

#[test]
fn a_wav_that_states_no_length_plays_as_a_stream_and_as_a_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    write_wav(file.path(), &steady(100.0));
    let mut wav = fs::read(&file).unwrap();
    assert_eq!(&wav[36..40], b"data");
    wav[4..8].fill(0);
    wav[40..44].fill(0);

    let server = Server::start(move |mut request| match request.path.as_str() {
        "/file" => request.send_whole(&wav),
        _ => _ = request.send([b"HTTP/1.1 200 OK\r\n\r\n", &wav[..32_044]].concat()),
    });
    let speaker = running_with(&allowing(&server));

    play(&speaker, &server.url("/stream"));
    wait_for(&speaker, "state", "stopped");
    assert!((seconds_of_sound(&speaker) - 1.0).abs() < 0.02);

    play(&speaker, &server.url("/file"));
    wait_for(&speaker, "duration_seconds", 100.0);
    control(&speaker, "seek", 99);
    let status = wait_for(&speaker, "state", "stopped");
    assert!(status["last_error"].is_null(), "{status}");
    assert!(seconds_of_sound(&speaker) > 1.9);
}

#[test]
fn what_gives_no_sound_fails_with_its_reason() {
    let server = Server::start(|mut request| match request.path.as_str() {
        "/page" => request.send_whole("<html>Please log in.</html>"),
        "/missing" => _ = request.send("HTTP/1.1 404 Not Found\r\n\r\n"),
        "/circle" => request.redirect("/circle"),
        "/nested.m3u" => request.send_whole("nested.m3u"),
        "/hls.m3u8" => request.send_whole("#EXTM3U\n#EXT-X-TARGETDURATION:1\na.ts"),
        "/zeros" => {
            request.send("ICY 200 OK\r\nicy-name:x\r\n\r\n");
            while request.send([0; 1000]) {
                std::thread::sleep(Duration::from_millis(50));
            }
        }
        _ => request.stall(),
    });
    let speaker = running_with(&allowing(&server));

    for (path, code, reason) in [
        ("/page", "failed", "not audio"),
        ("/missing", "failed", "HTTP 404"),
        ("/circle", "failed", "redirects without end"),
        ("/nested.m3u", "failed", "playlists without end"),
        ("/hls.m3u8", "failed", "`ffmpeg` (HLS)"),
        ("/zeros", "failed", "no sound"),
        ("/dead", "offline", "sent nothing for 3 s"),
    ] {
        assert_fails(&play(&speaker, &server.url(path)), code, reason);
    }
}

#[test]
fn an_old_shoutcast_station_plays_aac_from_the_middle_of_a_frame() {
    let server = Server::start(|mut request| {
        request.send("ICY 200 OK\r\ncontent-type:audio/aacp\r\nicy-metaint:4000\r\n\r\n");
        let audio = song("tone.aac").repeat(100);
        for piece in audio[123..].chunks(4000) {
            request.send([piece, b"\x01StreamTitle='a';"].concat());
        }
        request.stall();
    });
    let speaker = running_with(&allowing(&server));

    play(&speaker, &server.url("/;"));
    wait_for(&speaker, "title", "a");
    wait_for_more_sound(&speaker, 1.0);
}

#[test]
fn ffmpeg_plays_hls_whose_segments_keep_to_the_hosts() {
    let folder = tempfile::tempdir().unwrap();
    let made = Command::new("ffmpeg")
        .args(["-loglevel", "error", "-i"])
        .arg(fixture("tone.aac"))
        .args([
            "-c",
            "copy",
            "-hls_time",
            "0.4",
            "-hls_list_size",
            "0",
            "song.m3u8",
        ])
        .current_dir(&folder)
        .status();
    assert!(made.unwrap().success());

    let outside = Server::start(|_| {});
    let foreign = format!(
        "#EXT-X-TARGETDURATION:1\n{}\n#EXT-X-ENDLIST",
        outside.url("/a.ts")
    );
    fs::write(folder.path().join("foreign.m3u8"), foreign).unwrap();
    let root = folder.path().to_owned();
    let server = Server::start(move |mut request| {
        request.send_whole(fs::read(root.join(&request.path[1..])).unwrap());
    });
    let speaker = running_with(&(allowing(&server) + "ffmpeg = true"));

    assert_fails(
        &play(&speaker, &server.url("/foreign.m3u8")),
        "denied",
        "`hosts`",
    );
    assert!(outside.requests().is_empty());
    assert_eq!(
        play(&speaker, &server.url("/song.m3u8"))["state"],
        "playing"
    );
    wait_for(&speaker, "state", "stopped");
    assert!((seconds_of_sound(&speaker) - 1.0).abs() < 0.05);
}
