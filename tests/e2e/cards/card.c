/*
 * An ALSA plugin that stands in for a codec in a room.
 *
 * Like hardware, it moves samples through its buffers by the clock, whether or not the program
 * keeps up, and reports every underrun and overrun. So a busy machine cannot move its echo unseen.
 * Both directions share one rate: the second to be set up is refused any other.
 *
 * Its files are in the folder that its configuration names:
 *   microphone  16-bit frames that the microphone hears, over and over
 *   air         what the loudspeaker has sounded, in 16-bit mono, at the time at which it did
 *   setups      a line for each attempt to set a direction up
 *   dead        while it exists, the microphone gives zeros; closing the microphone removes it
 *   slow        while it exists, the microphone runs at half its rate
 */
#define PIC
#include <alsa/asoundlib.h>
#include <alsa/pcm_external.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/timerfd.h>

struct stream {
	snd_pcm_ioplug_t io;
	int folder, air, microphone;
	long echo_percent, hidden_delay_ms, swallowed_ms;
	/* Zero until it is set up. */
	long rate;
	int is_running, has_xrun;
	/* The room's clock at the start, and how far the stream has come since, both in frames. */
	long long start, position;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct stream *streams[2];
static struct timespec epoch;

static long long room_clock(long rate)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (now.tv_sec - epoch.tv_sec + now.tv_nsec / 1e9) * rate;
}

static int has_file(struct stream *stream, const char *name)
{
	return faccessat(stream->folder, name, F_OK, 0) == 0;
}

static short *sample_at(struct stream *stream, long long frame, unsigned channel)
{
	const snd_pcm_channel_area_t *area = snd_pcm_ioplug_mmap_areas(&stream->io) + channel;
	size_t bit = area->first + area->step * (frame % stream->io.buffer_size);

	return (short *)((char *)area->addr + bit / 8);
}

static void sound(struct stream *stream, long long first, long count)
{
	long long heard_at = stream->start + first + stream->hidden_delay_ms * stream->rate / 1000;
	long long swallowed = stream->swallowed_ms * stream->rate / 1000;
	short samples[count];

	for (long n = 0; n < count; n++)
		samples[n] = first + n < swallowed ? 0 : *sample_at(stream, first + n, 0);
	(void)!pwrite(stream->air, samples, sizeof samples, 2 * heard_at);
}

static void record(struct stream *stream, long long first, long count)
{
	unsigned channels = stream->io.channels;
	int is_dead = has_file(stream, "dead");
	short echo[count];
	struct stat file;

	/* The echo takes 2 ms. */
	memset(echo, 0, sizeof echo);
	(void)!pread(stream->air, echo, sizeof echo, 2 * (stream->start + first - stream->rate / 500));

	fstat(stream->microphone, &file);
	long length = file.st_size / 2;
	short heard[length];
	(void)!pread(stream->microphone, heard, sizeof heard, 0);

	for (long n = 0; n < count; n++) {
		for (unsigned channel = 0; channel < channels; channel++) {
			long sum = heard[((first + n) * channels + channel) % length] +
				   echo[n] * stream->echo_percent / 100;
			sum = sum > 32767 ? 32767 : sum < -32768 ? -32768 : sum;
			*sample_at(stream, first + n, channel) = is_dead ? 0 : sum;
		}
	}
}

/* Moves what is due by now. The lock is held. */
static void advance(struct stream *stream)
{
	if (!stream || !stream->is_running || stream->has_xrun)
		return;

	int is_capture = stream->io.stream == SND_PCM_STREAM_CAPTURE;
	long long due = room_clock(stream->rate) - stream->start;
	long long limit = stream->io.appl_ptr + (is_capture ? stream->io.buffer_size : 0);

	if (is_capture && has_file(stream, "slow"))
		due /= 2;
	if (due > limit) {
		due = limit;
		stream->has_xrun = 1;
	}
	if (due > stream->position) {
		(is_capture ? record : sound)(stream, stream->position, due - stream->position);
		stream->position = due;
	}
}

static snd_pcm_sframes_t pointer(snd_pcm_ioplug_t *io)
{
	struct stream *stream = io->private_data;

	pthread_mutex_lock(&lock);
	advance(streams[SND_PCM_STREAM_PLAYBACK]);
	if (io->stream == SND_PCM_STREAM_CAPTURE)
		advance(stream);
	snd_pcm_sframes_t position = stream->has_xrun ? -EPIPE : stream->position;
	pthread_mutex_unlock(&lock);
	return position;
}

static int start(snd_pcm_ioplug_t *io)
{
	struct stream *stream = io->private_data;

	pthread_mutex_lock(&lock);
	stream->start = room_clock(stream->rate);
	stream->is_running = 1;
	pthread_mutex_unlock(&lock);
	return 0;
}

static int stop(snd_pcm_ioplug_t *io)
{
	struct stream *stream = io->private_data;

	pthread_mutex_lock(&lock);
	advance(stream);
	stream->is_running = stream->has_xrun = stream->position = 0;
	pthread_mutex_unlock(&lock);
	return 0;
}

static int set_up(snd_pcm_ioplug_t *io, snd_pcm_hw_params_t *parameters)
{
	struct stream *stream = io->private_data;
	int log = openat(stream->folder, "setups", O_WRONLY | O_APPEND | O_CREAT, 0600);

	dprintf(log, "%s at %u\n", io->stream ? "capture" : "playback", io->rate);
	close(log);

	pthread_mutex_lock(&lock);
	struct stream *other = streams[!io->stream];
	int is_refused = other && other->rate != io->rate;
	if (!is_refused) {
		stream->rate = io->rate;
		streams[io->stream] = stream;
	}
	pthread_mutex_unlock(&lock);
	return is_refused ? -EINVAL : 0;
}

static int poll_events(snd_pcm_ioplug_t *io, struct pollfd *fds, unsigned count,
		       unsigned short *events)
{
	uint64_t ticks;

	(void)!read(io->poll_fd, &ticks, sizeof ticks);
	*events = io->stream == SND_PCM_STREAM_CAPTURE ? POLLIN : POLLOUT;
	return 0;
}

static int close_stream(snd_pcm_ioplug_t *io)
{
	struct stream *stream = io->private_data;

	pthread_mutex_lock(&lock);
	streams[io->stream] = NULL;
	pthread_mutex_unlock(&lock);

	if (io->stream == SND_PCM_STREAM_CAPTURE)
		unlinkat(stream->folder, "dead", 0);
	close(stream->folder);
	close(stream->air);
	close(stream->microphone);
	close(io->poll_fd);
	free(stream);
	return 0;
}

static const snd_pcm_ioplug_callback_t callbacks = {
	.start = start,
	.stop = stop,
	.prepare = stop,
	.pointer = pointer,
	.hw_params = set_up,
	.poll_revents = poll_events,
	.close = close_stream,
};

static long number(snd_config_t *settings, const char *key, long usual)
{
	snd_config_t *value;

	if (snd_config_search(settings, key, &value) == 0)
		snd_config_get_integer(value, &usual);
	return usual;
}

static void offer_formats(snd_pcm_ioplug_t *io, snd_config_t *settings)
{
	unsigned access[] = { SND_PCM_ACCESS_RW_INTERLEAVED, SND_PCM_ACCESS_MMAP_INTERLEAVED };
	unsigned format = SND_PCM_FORMAT_S16_LE;
	unsigned channels = number(settings, "channels", 2);
	unsigned rates[] = { 16000, number(settings, "highest_rate", 48000) };

	snd_pcm_ioplug_set_param_list(io, SND_PCM_IOPLUG_HW_ACCESS, 2, access);
	snd_pcm_ioplug_set_param_list(io, SND_PCM_IOPLUG_HW_FORMAT, 1, &format);
	snd_pcm_ioplug_set_param_list(io, SND_PCM_IOPLUG_HW_CHANNELS, 1, &channels);
	snd_pcm_ioplug_set_param_list(io, SND_PCM_IOPLUG_HW_RATE, 2, rates);
	snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_PERIOD_BYTES, 128, 65536);
	snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_PERIODS, 2, 100);
}

__attribute__((constructor)) static void start_room_clock(void)
{
	clock_gettime(CLOCK_MONOTONIC, &epoch);
}

SND_PCM_PLUGIN_DEFINE_FUNC(stand_in)
{
	const struct itimerspec every_10_ms = { { 0, 10000000 }, { 0, 10000000 } };
	struct stream *new = calloc(1, sizeof *new);
	snd_config_t *value;
	const char *folder;

	snd_config_search(conf, "folder", &value);
	snd_config_get_string(value, &folder);
	new->folder = open(folder, O_DIRECTORY);
	new->air = openat(new->folder, "air", O_RDWR | O_CREAT, 0600);
	new->microphone = openat(new->folder, "microphone", O_RDONLY);
	new->echo_percent = number(conf, "echo_percent", 0);
	new->hidden_delay_ms = number(conf, "hidden_delay_ms", 0);
	new->swallowed_ms = number(conf, "swallowed_ms", 0);

	new->io.version = SND_PCM_IOPLUG_VERSION;
	new->io.name = "stand-in card";
	new->io.flags = SND_PCM_IOPLUG_FLAG_BOUNDARY_WA;
	new->io.mmap_rw = 1;
	new->io.callback = &callbacks;
	new->io.private_data = new;
	new->io.poll_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
	new->io.poll_events = POLLIN;
	timerfd_settime(new->io.poll_fd, 0, &every_10_ms, NULL);

	int error = snd_pcm_ioplug_create(&new->io, name, stream, mode);
	if (error < 0)
		return error;
	offer_formats(&new->io, conf);
	*pcmp = new->io.pcm;
	return 0;
}

SND_PCM_PLUGIN_SYMBOL(stand_in);
