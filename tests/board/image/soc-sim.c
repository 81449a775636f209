// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The parts of a system-on-chip that Linux has no simulator for:
 *  - GPIO outputs that keep their level when the program that drove them dies, as real pins do.
 *    (gpio-sim lets go, which would hide a relay left on.)
 *  - An SPI bus whose one chip answers each byte with its complement.
 *  - A PWM controller.
 * What reached them can be read under /sys/module/soc_sim/parameters.
 */
#include <linux/gpio/driver.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/pwm.h>
#include <linux/spi/spi.h>

static unsigned long levels, outputs;
module_param(levels, ulong, 0444);

static unsigned char spi_written[32];
static unsigned int spi_count, spi_hz;
module_param_array(spi_written, byte, &spi_count, 0444);
module_param(spi_hz, uint, 0444);

static unsigned long long pwm_period, pwm_high;
module_param(pwm_period, ullong, 0444);
module_param(pwm_high, ullong, 0444);

static int pin_get(struct gpio_chip *chip, unsigned int pin)
{
	return test_bit(pin, &levels);
}

static void pin_set(struct gpio_chip *chip, unsigned int pin, int level)
{
	assign_bit(pin, &levels, level);
}

static int pin_output(struct gpio_chip *chip, unsigned int pin, int level)
{
	set_bit(pin, &outputs);
	pin_set(chip, pin, level);
	return 0;
}

static int pin_input(struct gpio_chip *chip, unsigned int pin)
{
	clear_bit(pin, &outputs);
	return 0;
}

static int pin_direction(struct gpio_chip *chip, unsigned int pin)
{
	return test_bit(pin, &outputs) ? GPIO_LINE_DIRECTION_OUT : GPIO_LINE_DIRECTION_IN;
}

static const char *const pin_names[] = { "LATCH0", "LATCH1", "LATCH2", "LATCH3" };

static struct gpio_chip pins = {
	.label = "soc-sim",
	.owner = THIS_MODULE,
	.base = -1,
	.ngpio = ARRAY_SIZE(pin_names),
	.names = pin_names,
	.get = pin_get,
	.set = pin_set,
	.direction_output = pin_output,
	.direction_input = pin_input,
	.get_direction = pin_direction,
};

static int spi_exchange(struct spi_controller *bus, struct spi_device *chip,
			struct spi_transfer *transfer)
{
	const u8 *out = transfer->tx_buf;
	u8 *in = transfer->rx_buf;

	spi_hz = transfer->speed_hz;
	if (out) {
		spi_count = min_t(unsigned int, transfer->len, sizeof(spi_written));
		memcpy(spi_written, out, spi_count);
	}
	for (unsigned int i = 0; in && i < transfer->len; i++)
		in[i] = ~(out ? out[i] : 0);
	return 0;
}

static int pwm_apply_state(struct pwm_chip *chip, struct pwm_device *channel,
			   const struct pwm_state *state)
{
	pwm_period = state->period;
	pwm_high = state->enabled ? state->duty_cycle : 0;
	return 0;
}

static const struct pwm_ops pwm_operations = { .apply = pwm_apply_state };

static int soc_probe(struct platform_device *soc)
{
	/* spidev binds only to the chips that it lists. */
	struct spi_board_info spi_chip = { .modalias = "dh2228fv", .max_speed_hz = 10000000 };
	struct spi_controller *spi = devm_spi_alloc_host(&soc->dev, 0);
	struct pwm_chip *pwm = devm_pwmchip_alloc(&soc->dev, 1, 0);

	if (!spi || IS_ERR(pwm))
		return -ENOMEM;
	spi->bus_num = 0;
	spi->num_chipselect = 1;
	spi->mode_bits = SPI_CPOL | SPI_CPHA;
	spi->transfer_one = spi_exchange;
	pwm->ops = &pwm_operations;
	pins.parent = &soc->dev;
	if (devm_spi_register_controller(&soc->dev, spi) || !spi_new_device(spi, &spi_chip))
		return -ENODEV;
	return devm_pwmchip_add(&soc->dev, pwm) ?: devm_gpiochip_add_data(&soc->dev, &pins, NULL);
}

static struct platform_driver soc_driver = { .driver.name = "soc-sim" };

static int __init soc_init(void)
{
	return PTR_ERR_OR_ZERO(platform_create_bundle(&soc_driver, soc_probe, NULL, 0, NULL, 0));
}
module_init(soc_init);

MODULE_DESCRIPTION("Latching GPIO, SPI and PWM for speakerd's board tests");
MODULE_LICENSE("Dual MIT/GPL");
