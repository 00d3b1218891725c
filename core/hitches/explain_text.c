/* An explanation in words. */
#include "core/hitches/explain.h"

#include <inttypes.h>
#include <math.h>

#include "core/base/label.h"

static void add_thread_name(const struct explanation *found, struct buffer *out)
{
    const struct catalog_thread *thread =
        found->thread == EVERY_THREAD ? NULL : catalog_thread(found->catalog, found->thread);
    if (!thread || thread->is_main)
        buffer_add_text(out, "main thread");
    else if (thread->name)
        buffer_printf(out, "thread %s", thread->name);
    else
        buffer_printf(out, "thread %" PRIu64, thread->tid);
}

static bool clock_is_real(const struct explanation *found)
{
    return !isnan(found->then.mhz) && found->clock_kind != CLOCK_KIND_NOMINAL;
}

static void add_off_cpu(const struct explanation *found, struct buffer *out)
{
    buffer_add_text(out, "Off the CPU: the ");
    add_thread_name(found, out);
    buffer_printf(out, " slept, waited or was preempted for %s.",
                  label_duration(found->length_ns - found->on_cpu_ns).text);
}

static void add_function(const struct explanation *found, struct buffer *out)
{
    const struct suspect *culprit = &found->culprit;
    buffer_printf(out, "Extra work: %s in %s.", label_duration(llround(culprit->excess)).text,
                  catalog_symbol(found->catalog, culprit->symbol)->name);
    if (found->then.busy < 0.5)
        buffer_printf(out, " The thread was also off the CPU for %s.",
                      label_duration(found->length_ns - found->on_cpu_ns).text);
}

static void add_more_of_the_same(const struct explanation *found, struct buffer *out)
{
    if (clock_is_real(found) && !found->coarse_clock_ns)
        buffer_add_text(out, "More of the usual work: no one function stands out.");
    else
        buffer_add_text(out, "The usual work took longer: more of it, or a dip in the clock.");
}

void explanation_add_verdict(const struct explanation *explanation, struct buffer *out)
{
    switch (explanation->cause) {
    case CAUSE_UNALIGNED:
        buffer_printf(out,
                      "No explanation: the samples' clock may be off by %s, more than this frame.",
                      label_duration(explanation->clock_error_ns).text);
        break;
    case CAUSE_GPU:
        buffer_printf(out, "GPU-bound: the GPU took %s.", label_duration(explanation->gpu_ns).text);
        break;
    case CAUSE_OFF_CPU:
        add_off_cpu(explanation, out);
        break;
    case CAUSE_SLOW_CLOCK:
        buffer_printf(out, "Slow clock: the core ran at %.0f%% of its usual speed.",
                      100 * explanation->then.mhz / explanation->usual.mhz);
        break;
    case CAUSE_FUNCTION:
        add_function(explanation, out);
        break;
    case CAUSE_MORE_OF_THE_SAME:
        add_more_of_the_same(explanation, out);
        break;
    case CAUSE_PENDING:
        buffer_add_text(out, "Waiting for the samples of this frame.");
        break;
    case CAUSE_FORGOTTEN:
        buffer_add_text(out, "Its samples have left the history; a larger --history keeps more.");
        break;
    case CAUSE_UNWATCHED:
        buffer_add_text(out, "No explanation: the samples of that time are missing or incomplete.");
        break;
    case CAUSE_UNTIMED:
        buffer_add_text(out, "The samples are too coarse to tell where the time went.");
        break;
    case CAUSE_SLOW_CORE:
        buffer_add_text(out, "Slow core: the usual work ran on an efficiency core.");
        break;
    case CAUSE_ELSEWHERE:
        buffer_add_text(out, "Nothing unusual on this thread. Is another one drawing?");
        break;
    }
}

static void add_core_kind(const struct explanation *found, struct buffer *out)
{
    if (!found->then.core_kind)
        return;
    buffer_printf(out, ", %c core", found->then.core_kind);
    if (found->usual.core_kind && found->usual.core_kind != found->then.core_kind)
        buffer_printf(out, " (usually %c)", found->usual.core_kind);
}

static void add_clock(const struct explanation *found, struct buffer *out)
{
    if (isnan(found->then.mhz)) {
        buffer_add_text(out, ", clock n/a");
        return;
    }
    buffer_printf(out, ", %.1f GHz%s", found->then.mhz / 1000,
                  clock_kind_suffix(found->clock_kind));
    if (found->throttled)
        buffer_add_text(out, " throttled");
    if (clock_is_real(found) && !isnan(found->usual.mhz))
        buffer_printf(out, " (usually %.1f)", found->usual.mhz / 1000);
}

void explanation_add_evidence(const struct explanation *explanation, struct buffer *out)
{
    if (isnan(explanation->then.busy)) {
        buffer_printf(out, "a range of %s", label_duration(explanation->length_ns).text);
    } else {
        add_thread_name(explanation, out);
        buffer_printf(out, " on CPU %s of %s", label_duration(explanation->on_cpu_ns).text,
                      label_duration(explanation->length_ns).text);
        if (explanation->usual_on_cpu_ns >= 0 && explanation->kind != MARKER_SIGNPOST)
            buffer_printf(out, " (usually %s)", label_duration(explanation->usual_on_cpu_ns).text);
    }
    if (explanation->on_cpu_ns > 0) {
        add_core_kind(explanation, out);
        add_clock(explanation, out);
    }
    if (explanation->gpu_ns > 0)
        buffer_printf(out, ", GPU %s", label_duration(explanation->gpu_ns).text);
    if (explanation->thermal != THERMAL_UNKNOWN)
        buffer_printf(out, ", thermal %s", thermal_name(explanation->thermal));
    if (explanation->coarse_clock_ns && clock_is_real(explanation))
        buffer_printf(out, "; the clock is a mean over %s, too coarse to tell a short dip",
                      label_duration(explanation->coarse_clock_ns).text);
}
