"""The keys of `logging` and `debug`, with gpumkat's names and defaults."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

from anymetal.jobs.config import keys
from anymetal.jobs.config.keys import Extent, key
from anymetal.jobs.document import Section

STOPS = BEFORE_COMMAND_BUFFER, BEFORE_ENCODER, BEFORE_DISPATCH = (
    "BeforeCommandBufferCreation",
    "BeforeEncoderCreation",
    "BeforeDispatch",
)
ORIGIN_SLOT = 14  # the buffer in which a kernel finds where the order file's line begins


class Order(IntEnum):
    DEFAULT = 0
    LINEAR = 1
    REVERSE = 2
    RANDOM = 3
    EVEN_ODD = 4
    FILE = 5


@dataclass(frozen=True)
class Logging:
    enabled: bool = key(False, "Write a log of the run.", is_switch=True)
    log_file_path: Path = key(Path("gpumkat.log"), "The log. Each run replaces it.")
    log_level: int = key(1, "0 errors, 1 warnings too, 2 stages and results too, 3 everything.", omitted=0, most=3)
    log_timestamps: bool = key(True, "Start each line with the time.", omitted=False)


@dataclass(frozen=True)
class Breakpoint:
    condition: str = key(BEFORE_DISPATCH, "Where the host pauses.", choices=STOPS)
    description: str = key("", "Printed there.")


@dataclass(frozen=True)
class ErrorHandling:
    catch_warnings: bool = key(True, "Collect warnings.")
    catch_memory_errors: bool = key(True, "Collect bad accesses, bit errors and lack of memory.")
    catch_shader_errors: bool = key(True, "Collect compile errors, races, hangs and the kernel's other faults.")
    catch_validation_errors: bool = key(True, "Collect mismatches between the job and the kernel.")
    break_on_error: bool = key(False, "Pause at each collected error.")
    max_error_count: int = key(100, "Collect this many and count the rest; 0 for no limit.", omitted=0)
    min_severity: int = key(1, "The least that is collected: 0 info, 1 warning, 2 error, 3 fatal.", omitted=0, most=3)


@dataclass(frozen=True)
class TimelineSettings:
    enabled: bool = key(False, "Write the run's events.", is_switch=True)
    output_file: Path = key(Path("gpumkat_timeline.json"), "The timeline.")
    track_buffers: bool = key(False, "Include each array's upload and download.")
    track_shaders: bool = key(False, "Include compiling, checking and launching.")
    track_performance: bool = key(False, "Include the device's time and the bytes in use.")
    max_events: int = key(1000, "Keep this many events and count the rest.")


@dataclass(frozen=True)
class LowEndCompute:
    processing_units_availability: float = key(0.7, "The share of compute units in the model.", omitted=1.0, most=1)
    clock_speed_reduction: float = key(0.3, "The share of the clock that the model loses.", omitted=0.0, most=1)
    compute_unit_failures: int = key(1, "Further units that the model loses.", omitted=0)


@dataclass(frozen=True)
class LowEndMemory:
    bandwidth_reduction: float = key(0.5, "The share of the bandwidth that the model loses.", omitted=0.0, most=1)
    latency_multiplier: float = key(2.0, "Scales the model's memory latency.", omitted=1.0)
    available_memory: int = key(0, "The bytes that the job's arrays may take; 0 for no limit.")
    memory_error_rate: float = key(0.01, "Each uploaded element's chance of one flipped bit.", omitted=0.0, most=1)


@dataclass(frozen=True)
class LowEndThermal:
    enable_thermal_simulation: bool = key(True, "Let the model throttle.", omitted=False)
    thermal_throttling_threshold: float = key(0.0, "Where the model throttles, in degrees Celsius; 0 if not set.")
    power_limit: float = key(0.0, "The model's limit in watts; 0 if not set.")


@dataclass(frozen=True)
class LowEndLogging:
    detailed_logging: bool = key(True, "Write the settings, the memory in use and each flipped bit.", omitted=False)
    log_file_path: Path = key(Path("low_end_gpu_sim.log"), "That log.")


@dataclass(frozen=True)
class LowEnd:
    enabled: bool = key(False, "Simulate a weaker GPU.", is_switch=True)
    compute: LowEndCompute = key(LowEndCompute(), "Its compute units.")
    memory: LowEndMemory = key(LowEndMemory(), "Its memory.")
    thermal: LowEndThermal = key(LowEndThermal(), "Its throttling.")
    logging: LowEndLogging = key(LowEndLogging(), "Its log.")


@dataclass(frozen=True)
class AsyncDebug:
    enable_async_tracking: bool = key(False, "Follow the launch from submission to completion.", is_switch=True)
    log_command_status: bool = key(False, "Say when it is submitted, and how it ended.")
    detect_long_running_commands: bool = key(False, "Warn as soon as it runs past the threshold.")
    long_command_threshold: float = key(1.0, "In seconds.")
    generate_async_timeline: bool = key(False, "Write async_command_timeline.json.")


@dataclass(frozen=True)
class ThreadControl:
    enable_thread_debugging: bool = key(
        False, "Needed for all of these but the custom sizes.", is_switch=True, needs_parent=True
    )
    dispatch_mode: int = key(0, "0 the device's order, 1 linear, 2 reverse, 3 random, 4 even-odd, 5 a file.", most=5)
    thread_order_file: Path | None = key(None, "For mode 5: lines of x,y,z,count, in threads.")
    log_thread_execution: bool = key(False, "List the groups in the order in which they run.")
    validate_thread_access: bool = key(False, "Run the sanitizer first.")
    simulate_thread_failures: bool = key(False, "Make threads chosen by the seed do nothing.")
    thread_failure_rate: float = key(0.0, "Each thread's chance of failing.", most=1)
    custom_thread_group_size: Extent = key((), "The threads in a group, if x is above 0 and there is no 'grid'.")
    custom_grid_size: Extent = key((), "The threads in the grid, if x is above 0 and there is no 'grid'.")

    @property
    def failure_rate(self) -> float:
        return self.thread_failure_rate if self.simulate_thread_failures else 0.0

    @property
    def scheduling_key(self) -> str | None:
        """The key, if any, for which groups must run one at a time."""
        return "dispatch_mode" if self.dispatch_mode else "simulate_thread_failures" if self.failure_rate else None


@dataclass(frozen=True)
class Debug:
    enabled: bool = key(False, "Needed for all of these but timeline, low_end_gpu and async_debug.", is_switch=True)
    print_variables: bool = key(False, "Print each array's first 10 values before and after the launch.")
    verbosity_level: int = key(0, "1 prints the device and the grid, 2 the bindings too, 3 each stage's time too.")
    step_by_step: bool = key(False, "Pause at each of the three places that a breakpoint can name.")
    break_before_dispatch: bool = key(False, "Pause before the launch.")
    breakpoints: tuple[Breakpoint, ...] = key((), "Places at which the host pauses.")
    error_handling: ErrorHandling = key(ErrorHandling(), "Which problems are collected.")
    timeline: TimelineSettings = key(TimelineSettings(), "The run's events, in gpumkat's format.")
    low_end_gpu: LowEnd = key(LowEnd(), "A memory limit, bit errors, and the model of a slower device.")
    async_debug: AsyncDebug = key(AsyncDebug(), "Tracking of the launch.")
    thread_control: ThreadControl = key(ThreadControl(), "Group order, thread failures and the sanitizer.")


@dataclass(frozen=True)
class Settings:
    """Each section is None unless it is in force."""

    file: Path = Path()  # the job file
    logging: Logging | None = None
    debug: Debug | None = None
    thread_control: ThreadControl | None = None
    timeline: TimelineSettings | None = None
    low_end: LowEnd | None = None
    async_debug: AsyncDebug | None = None

    @property
    def is_plain(self) -> bool:
        return self == Settings(self.file)

    @property
    def command_timeline_file(self) -> Path | None:
        is_wanted = self.async_debug and self.async_debug.generate_async_timeline
        return self.file.parent / "async_command_timeline.json" if is_wanted else None

    @property
    def low_end_log_file(self) -> Path | None:
        return self.low_end.logging.log_file_path if self.low_end and self.low_end.logging.detailed_logging else None

    @property
    def outputs(self) -> dict[str, Path]:
        """The files that a run writes, by the key that asks for each."""
        paths = {
            "logging.log_file_path": self.logging.log_file_path if self.logging else None,
            "debug.timeline.output_file": self.timeline.output_file if self.timeline else None,
            "debug.low_end_gpu.logging.log_file_path": self.low_end_log_file,
            "debug.async_debug.generate_async_timeline": self.command_timeline_file,
        }
        return {f"{self.file}: {name}": path for name, path in paths.items() if path}


def read_settings(top: Section, notify: Callable[[str], None]) -> Settings:
    is_debugging = top.section("debug").get("enabled", bool, False)
    logging = keys.read(Logging, top, "logging", notify)
    debug = keys.read(Debug, top, "debug", notify)
    control = debug.thread_control
    if control.enable_thread_debugging and not is_debugging:
        notify(f"{top.file}: debug.thread_control has no effect unless debug.enabled is true")
    elif is_debugging:
        _check_thread_control(control, top.section("debug").section("thread_control"), notify)
    if control.dispatch_mode != Order.FILE:
        control = replace(control, thread_order_file=None)
    return Settings(
        top.file,
        logging if logging.enabled else None,
        debug if is_debugging else None,
        control if is_debugging and control.enable_thread_debugging else None,
        debug.timeline if debug.timeline.enabled else None,
        debug.low_end_gpu if debug.low_end_gpu.enabled else None,
        debug.async_debug if debug.async_debug.enable_async_tracking else None,
    )


def _check_thread_control(control: ThreadControl, section: Section, notify: Callable[[str], None]) -> None:
    if control.enable_thread_debugging and control.dispatch_mode == Order.FILE and not control.thread_order_file:
        raise section.error("thread_order_file", "is missing, and dispatch_mode 5 needs it")
    is_asked = control.scheduling_key or control.validate_thread_access or control.log_thread_execution
    if is_asked and "enable_thread_debugging" not in section.content:
        notify(str(section.error("enable_thread_debugging", "is missing, so only the custom sizes apply")))
