/*
 * An ALSA control plugin whose card is a folder, with one file for each control.
 *
 * A file is named as the kernel names the control, and holds five numbers: its type, its value,
 * its highest value, and its lowest gain and its step in hundredths of a decibel.
 */
#define PIC
#include <alsa/asoundlib.h>
#include <alsa/control_external.h>
#include <dirent.h>
#include <limits.h>

struct card {
    snd_ctl_ext_t ext;
    char folder[PATH_MAX / 2];
    struct dirent **files;
    int count;
};

struct control {
    int type;
    long value, highest, lowest_gain, step;
};

static const char *const ITEMS[] = {"Stereo", "Mono"};

static FILE *open_file(snd_ctl_ext_t *ext, snd_ctl_ext_key_t key, const char *mode)
{
    struct card *card = ext->private_data;
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", card->folder, card->files[key]->d_name);
    return fopen(path, mode);
}

static int load(snd_ctl_ext_t *ext, snd_ctl_ext_key_t key, struct control *control)
{
    FILE *file = open_file(ext, key, "r");
    if (!file)
        return -ENODEV;

    int numbers = fscanf(file, "%d %ld %ld %ld %ld", &control->type, &control->value,
                         &control->highest, &control->lowest_gain, &control->step);
    fclose(file);
    return numbers == 5 ? 0 : -EIO;
}

static int count(snd_ctl_ext_t *ext)
{
    return ((struct card *)ext->private_data)->count;
}

static int list(snd_ctl_ext_t *ext, unsigned int offset, snd_ctl_elem_id_t *id)
{
    struct card *card = ext->private_data;

    snd_ctl_elem_id_set_interface(id, SND_CTL_ELEM_IFACE_MIXER);
    snd_ctl_elem_id_set_name(id, card->files[offset]->d_name);
    return 0;
}

static snd_ctl_ext_key_t find(snd_ctl_ext_t *ext, const snd_ctl_elem_id_t *id)
{
    struct card *card = ext->private_data;

    for (int key = 0; key < card->count; key++)
        if (strcmp(card->files[key]->d_name, snd_ctl_elem_id_get_name(id)) == 0)
            return key;
    return SND_CTL_EXT_KEY_NOT_FOUND;
}

static int attribute(snd_ctl_ext_t *ext, snd_ctl_ext_key_t key, int *type, unsigned int *access,
                     unsigned int *channels)
{
    struct control control = {0};
    int error = load(ext, key, &control);

    *type = control.type;
    *channels = 1;
    *access = SND_CTL_EXT_ACCESS_READWRITE;
    if (control.step)
        *access |= SND_CTL_EXT_ACCESS_TLV_READ | SND_CTL_EXT_ACCESS_TLV_CALLBACK;
    return error;
}

static int range(snd_ctl_ext_t *ext, snd_ctl_ext_key_t key, long *lowest, long *highest, long *step)
{
    struct control control = {0};
    int error = load(ext, key, &control);

    *lowest = *step = 0;
    *highest = control.highest;
    return error;
}

static int decibels(snd_ctl_ext_t *ext, snd_ctl_ext_key_t key, int operation, unsigned int numid,
                    unsigned int *tlv, unsigned int size)
{
    struct control control = {0};
    int error = load(ext, key, &control);

    tlv[0] = SND_CTL_TLVT_DB_SCALE;
    tlv[1] = 2 * sizeof *tlv;
    tlv[2] = control.lowest_gain;
    tlv[3] = control.step;
    return error;
}

static int read_integer(snd_ctl_ext_t *ext, snd_ctl_ext_key_t key, long *value)
{
    struct control control = {0};
    int error = load(ext, key, &control);

    *value = control.value;
    return error;
}

/* The value has a fixed width and is overwritten in place, so a reader never finds it missing. */
static int write_integer(snd_ctl_ext_t *ext, snd_ctl_ext_key_t key, long *value)
{
    FILE *file = open_file(ext, key, "r+");
    if (!file)
        return -ENODEV;

    fseek(file, 2, SEEK_SET);
    fprintf(file, "%5ld", *value);
    fclose(file);
    return 1;
}

static int item_count(snd_ctl_ext_t *ext, snd_ctl_ext_key_t key, unsigned int *items)
{
    *items = sizeof ITEMS / sizeof *ITEMS;
    return 0;
}

static int item_name(snd_ctl_ext_t *ext, snd_ctl_ext_key_t key, unsigned int item, char *name,
                     size_t size)
{
    snprintf(name, size, "%s", ITEMS[item]);
    return 0;
}

static int read_item(snd_ctl_ext_t *ext, snd_ctl_ext_key_t key, unsigned int *item)
{
    long value;
    int error = read_integer(ext, key, &value);

    *item = value;
    return error;
}

static int write_item(snd_ctl_ext_t *ext, snd_ctl_ext_key_t key, unsigned int *item)
{
    long value = *item;
    return write_integer(ext, key, &value);
}

static void close_card(snd_ctl_ext_t *ext)
{
    struct card *card = ext->private_data;

    while (card->count > 0)
        free(card->files[--card->count]);
    free(card->files);
    free(card);
}

static const snd_ctl_ext_callback_t CALLBACKS = {
    .close = close_card,
    .elem_count = count,
    .elem_list = list,
    .find_elem = find,
    .get_attribute = attribute,
    .get_integer_info = range,
    .get_enumerated_info = item_count,
    .get_enumerated_name = item_name,
    .read_integer = read_integer,
    .write_integer = write_integer,
    .read_enumerated = read_item,
    .write_enumerated = write_item,
};

static int is_control(const struct dirent *file)
{
    return file->d_name[0] != '.';
}

static const char *setting(snd_config_t *conf, const char *key)
{
    snd_config_t *node;
    const char *text = "";

    if (snd_config_search(conf, key, &node) == 0)
        snd_config_get_string(node, &text);
    return text;
}

SND_CTL_PLUGIN_DEFINE_FUNC(folder)
{
    struct card *card = calloc(1, sizeof *card);

    snprintf(card->folder, sizeof card->folder, "%s/%s", setting(conf, "cards"),
             setting(conf, "card"));
    card->count = scandir(card->folder, &card->files, is_control, alphasort);
    if (card->count < 0) {
        free(card);
        return -ENODEV;
    }

    card->ext.version = SND_CTL_EXT_VERSION;
    card->ext.poll_fd = -1;
    card->ext.callback = &CALLBACKS;
    card->ext.tlv.c = decibels;
    card->ext.private_data = card;

    int error = snd_ctl_ext_create(&card->ext, name, mode);
    *handlep = card->ext.handle;
    return error;
}
SND_CTL_PLUGIN_SYMBOL(folder);
