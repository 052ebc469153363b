/* SVG charts. They hold no text from the results, only numbers, so nothing needs escaping. */
#include <math.h>

#include "bench/report.h"

#define WIDTH 720
#define LEFT 80
#define PLOT_WIDTH 520
#define PLOT_TOP 44
#define PLOT_HEIGHT 220
#define BAR_PITCH 22
#define TICKS 5

static const char *const colours[CONTENDERS] = { "#0072b2", "#d55e00", "#767676" };

static void add_text(struct buffer *svg, double x, double y, const char *style, const char *pattern,
                     ...) PRINTF(5, 6);

static void add_text(struct buffer *svg, double x, double y, const char *style, const char *pattern,
                     ...)
{
    va_list args;
    va_start(args, pattern);
    auto_free char *text = vformat(pattern, args);
    va_end(args);
    buffer_printf(svg, "<text x='%.0f' y='%.0f' %s>%s</text>\n", x, y, style, text);
}

static void add_chart(json_t *charts, const char *name, int height, const struct buffer *content)
{
    auto_free char *svg = format(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' width='%d' "
        "font-family='sans-serif' font-size='13'>\n<rect width='100%%' height='100%%' fill='#fff'/>\n"
        "%s</svg>\n",
        WIDTH, height, WIDTH, buffer_text(content));
    if (content->length)
        json_put(charts, json_string(svg), name);
}

static double median_of(const json_t *line, enum contender contender)
{
    return json_number_value(json_at(line, contender_names[contender], "value"));
}

/* Returns the height that it has reached. */
static int add_bars(struct buffer *svg, int y, const char *title, const json_t *line)
{
    double most =
        MAX(median_of(line, DROVER), MAX(median_of(line, BASELINE), median_of(line, FLOOR)));
    if (!most)
        return y;
    add_text(svg, 10, y += BAR_PITCH, "font-weight='bold'", "%s", title);
    for (enum contender contender = 0; contender < CONTENDERS; contender++) {
        double value = median_of(line, contender), length = value / most * PLOT_WIDTH;
        if (!value)
            continue;
        y += BAR_PITCH;
        add_text(svg, LEFT - 8, y, "text-anchor='end'", "%s", contender_names[contender]);
        buffer_printf(svg, "<rect x='%d' y='%d' width='%.1f' height='16' fill='%s'/>\n", LEFT,
                      y - 13, length, colours[contender]);
        add_text(svg, LEFT + length + 6, y, "", "%.*f", value < 100, value);
    }
    return y + BAR_PITCH / 2;
}

static void chart_costs(json_t *charts, const json_t *summary)
{
    static const char *const panels[][3] = {
        { "create", "time", "Seconds until all are Ready" },
        { "create", "CPU per cluster", "CPU per cluster, ms" },
        { "create", "peak memory", "Peak memory, MiB" },
        { "restart", "time from grant or election",
          "Cold restart, seconds from grant or election" },
    };
    auto_buffer svg = { 0 };
    int height = 0;
    for (size_t i = 0; i < ARRAY_LEN(panels); i++)
        height = add_bars(&svg, height, panels[i][2],
                          summary_line(summary, "compare", panels[i][0], panels[i][1]));
    add_chart(charts, "costs.svg", height, &svg);
}

struct plot {
    const char *name, *title, *x_unit;
    const char *labels[CONTENDERS];
    const json_t *curves[CONTENDERS]; /* [[x, y]] */
};

static double coordinate(const json_t *point, int axis)
{
    return json_number_value(json_array_get(point, axis));
}

/* The least of 1, 2, 4 or 5 times a power of ten, of which TICKS cover every point. */
static double tick_step(const struct plot *plot, int axis)
{
    static const int steps[] = { 1, 2, 4, 5, 10 };
    double most = 0;
    for (int i = 0; i < CONTENDERS; i++)
        each_element(point, plot->curves[i])
            most = MAX(most, coordinate(point, axis));
    if (!most)
        return 0;
    double decade = pow(10, floor(log10(most / TICKS)));
    size_t choice = 0;
    while (choice + 1 < ARRAY_LEN(steps) && steps[choice] * decade * TICKS < most)
        choice++;
    return steps[choice] * decade;
}

static void chart_lines(json_t *charts, const struct plot *plot)
{
    const int bottom = PLOT_TOP + PLOT_HEIGHT;
    double x_step = tick_step(plot, 0), y_step = tick_step(plot, 1);
    if (!x_step || !y_step)
        return;
    auto_buffer svg = { 0 };
    add_text(&svg, 10, BAR_PITCH, "font-weight='bold'", "%s", plot->title);
    for (int tick = 0; tick <= TICKS; tick++) {
        int x = LEFT + tick * PLOT_WIDTH / TICKS, y = bottom - tick * PLOT_HEIGHT / TICKS;
        buffer_printf(&svg, "<path d='M%d %dh%d' stroke='#ddd'/>\n", LEFT, y, PLOT_WIDTH);
        add_text(&svg, LEFT - 8, y + 4, "text-anchor='end'", "%g", tick * y_step);
        add_text(&svg, x, bottom + 18, "text-anchor='middle'", "%g", tick * x_step);
    }
    add_text(&svg, LEFT + PLOT_WIDTH + 24, bottom + 18, "", "%s", plot->x_unit);
    for (int i = 0; i < CONTENDERS; i++) {
        if (!plot->curves[i])
            continue;
        buffer_printf(&svg, "<polyline fill='none' stroke='%s' stroke-width='2' points='",
                      colours[i]);
        each_element(point, plot->curves[i])
            buffer_printf(&svg, "%.0f,%.0f ",
                          LEFT + coordinate(point, 0) / x_step * PLOT_WIDTH / TICKS,
                          bottom - coordinate(point, 1) / y_step * PLOT_HEIGHT / TICKS);
        buffer_add_text(&svg, "'/>\n");
        auto_free char *style = format("fill='%s'", colours[i]);
        add_text(&svg, LEFT + PLOT_WIDTH + 24, PLOT_TOP + i * BAR_PITCH, style, "%s",
                 plot->labels[i]);
    }
    add_chart(charts, plot->name, bottom + 30, &svg);
}

static void chart_creation(json_t *charts, const json_t *summary)
{
    struct plot plot = { "creation.svg", "Clusters Ready", "seconds" };
    for (int i = 0; i < CONTENDERS; i++) {
        plot.labels[i] = contender_names[i];
        plot.curves[i] = json_at(summary_line(summary, "compare", "create", "time"),
                                 contender_names[i], "curve");
    }
    chart_lines(charts, &plot);
}

static void chart_scale(json_t *charts, const json_t *summary)
{
    json_auto_t *measured = json_array();
    json_auto_t *linear = json_array();
    for (int workers = 1;; workers *= 2) {
        auto_free char *measure = format("throughput, %d", workers);
        double value = median_of(summary_line(summary, "compare", "scale", measure), DROVER);
        if (!value)
            break;
        json_array_append_new(measured, json_make("[%d, %p]", workers, json_real(value)));
        double alone = coordinate(json_array_get(measured, 0), 1);
        json_array_append_new(linear, json_make("[%d, %p]", workers, json_real(alone * workers)));
    }
    chart_lines(charts, &(struct plot){ "scale.svg",
                                        "Edits a second, with capped workers",
                                        "workers",
                                        { "measured", NULL, "linear" },
                                        { measured, NULL, linear } });
}

json_t *summary_charts(const json_t *summary)
{
    json_t *charts = json_object();
    chart_costs(charts, summary);
    chart_creation(charts, summary);
    chart_scale(charts, summary);
    return charts;
}
