# Each target installs the Debian packages that it lacks, or names them where it cannot.

BUILD_PACKAGES = build-essential cmake pkg-config libasound2-dev
TEST_PACKAGES = alsa-utils dbus-bin dbus-daemon espeak-ng ffmpeg libasound2-plugins libfaketime libglib2.0-bin mpv mpv-mpris pulseaudio pulseaudio-utils \
	fonts-unifont fonts-wqy-microhei python3-dbusmock python3-jsonschema shellcheck
RIG_PACKAGES = alsa-utils espeak-ng fonts-wqy-microhei libasound2-plugins libopus0 openssl pulseaudio pulseaudio-utils

.PHONY: build demo test docs lint deb test-board test-peers bench soak fuzz wake-models

build:
	scripts/need $(BUILD_PACKAGES)
	scripts/build-release

demo:
	scripts/need $(BUILD_PACKAGES) espeak-ng
	cargo run --locked -- demo

test: lint wake-models
	scripts/unpack icecast2
	scripts/unpack snapserver
	scripts/unpack snapclient
	cargo test --locked --workspace -- --include-ignored
	tests/mcp/run
	scripts/venv modbus tests/modbus/requirements.txt tests/modbus/check.py target/debug/speakerd
	tests/realtime/run
	tests/setup/run
	tests/home_assistant/run
	benches/python benches/soak.py --short target/debug/speakerd

wake-models:
	tests/wake/install

# Writes the schema and the tables of keys in the manual from the keys that the code declares.
docs:
	UPDATE_DOCS=1 cargo test --locked --lib cli::schema::reference

lint:
	scripts/need $(BUILD_PACKAGES) $(TEST_PACKAGES) $(RIG_PACKAGES)
	scripts/lint

deb:
	packaging/build-deb

test-board: wake-models
	tests/board/run

test-peers: wake-models
	scripts/need $(BUILD_PACKAGES)
	cargo build --locked
	tests/peers/home_assistant/run
	tests/peers/speech_to_speech/run

bench: build wake-models
	scripts/need $(RIG_PACKAGES) ffmpeg mpv
	scripts/unpack icecast2
	command -v npm >/dev/null || scripts/need nodejs npm
	benches/python benches/bench.py target/release/speakerd

soak: build
	scripts/need $(RIG_PACKAGES)
	benches/python benches/soak_backends.py target/release/speakerd & backends=$$!; \
		benches/python benches/soak.py target/release/speakerd; status=$$?; wait $$backends && exit $$status

fuzz: wake-models
	scripts/need $(BUILD_PACKAGES)
	fuzz/run
