"""The attributes of MicroPython's own objects, on an RP2 or an ESP32, from the tables in its source."""

_WORDS = """
a2b_base64 abs accept acos acosh acquire active add add_peer add_program addr4 addressof adjust_voltage aes ahb_err
alive all alloc_emergency_exception_buf allocate_lock antenna any append appendleft args argv array asin asinh asm_pio
asm_pio_encode atan atan2 atanh atexit atten authmode b2a_base64 bandwidth big bin binascii bind bitstream
bitstream_channel bitstream_rmt block board bool bootloader bootsel_button bswap buffer builtin_driver builtins busy
bytearray bytearray_at byteorder bytes bytes_at calcsize callable callback cancel_send ceil center chain_to channel
chdir choice chr classmethod clear clock_div close cmath co_code co_consts co_filename co_firstlineno co_lines
co_lnotab co_name co_names collect collections commit compile complex config connect const conversion copy copysign cos
cosh count country cpu crc32 cryptolib csi_available csi_disable csi_dropped csi_enable csi_read ctrl datetime dec
decode decrypt deepsleep default deflate degrees deinit del_peer delattr delay deleter deque desc_cfg desc_dev detach
dhcp4 dhcp_hostname dht_readinto dict difference difference_update digest dir disable disable_irq discard disconnect
divmod dns dupterm dupterm_notify duty duty_ns duty_u16 e enable enable_irq encode encrypt endswith enumerate ep_max
erase_key erf erfc errno errorcode esp esp32 essid eval exc_info exec execfile executable exit exp expm1 expression
extend fabs factorial feed fileno filter finalize find flags flash_erase flash_read flash_size flash_user_start
flash_write float floor flush fmod format format_spec freq frexp from_bytes fromhex fromkeys frozenset gamma gc get
get_blob get_counters get_i32 get_ident get_next_update get_peer get_peers get_timings getaddrinfo getattr getcwd
getenv getrandbits getsizeof getter getvalue globals gmtime gpio_base gpio_deep_sleep_hold gpio_matrix_in
gpio_matrix_out gw4 handler hard hasattr hash hashlib heap_lock heap_locked heap_unlock help hex hexlify hidden high
high_pri hostname id idf_heap_info idf_task_info idle ifconfig ifname ilistdir imag implementation in_ inc_read
inc_read_rev inc_write inc_write_rev index indices inf info init input insert int intern interpolations intersection
intersection_update io ioctl ipconfig ipoll irq irq_quiet isalpha isclose isconnected isdigit isdisjoint isenabled
isfinite isinf isinstance islower isnan isspace issubclass issubset issuperset isupper items itemsize iter itf_max jmp
join kbd_intr key keys label ldexp len lgamma lightsleep list listdir listen little load_binary locals localtime locked
log log10 log2 loop loop_count low lower lstrip lwip mac machine makefile map mark_app_valid_cancel_rollback math max
max_clients maxsize mcu_temperature md5 mem16 mem32 mem8 mem_alloc mem_backup mem_current mem_free mem_info mem_peak
mem_total memaddr memory memoryview micropython min mkdir mkfs mktime mod_peer modf modify modules monitor mount mov
name namedtuple nan network next nop object oct off on open opt_level ord os osdebug out pack pack_ctrl pack_into
partition password path peek peer_count peers_table pend_throw phase phases phy_mode pi platform pm polar poll pop
popitem popleft pow preview print print_exception print_pcbs property protocol ps1 ps2 pull push put putenv pystack_use
qstr_info r radians randint random randrange range ratio raw_temperature read read_err read_timed read_u16 read_uv
readblocks readchar readfrom readfrom_into readfrom_mem readfrom_mem_into readinto readline readlines real reconnects
rect recv recvfrom recvinto ref register registers release remote_wakeup remove remove_program rename replace repr
reset reset_cause restart reverse reversed rfind rindex ring_sel ring_size rmdir round route rp2 rpartition rsplit rssi
rstrip run rx_fifo scan schedule security seed seek select send send_ethernet sendall sendbreak sendto sep set set_blob
set_boot set_filters set_i32 set_pmk set_wakeup_period setattr setblocking setdefault setsockopt setter settimeout
settrace sha1 sha256 shift side sin sinh size sizeof sleep sleep_ms sleep_us slice slip sniff_en socket soft_reset sort
sorted source_freq split splitlines sqrt ssid stack_size stack_use stall start start_new_thread start_pass startswith
stat state state_machine staticmethod stations stats status statvfs stderr stdin stdout step stop str str_max stream
string string_dot_templatelib strings strip struct submit_xfer sum super symmetric_difference
symmetric_difference_update sync sys system tan tanh tau tell templatelib threshold throw ticks_add ticks_cpu
ticks_diff ticks_ms ticks_us time time_ns time_pulse_us timeout_ms to_bytes toggle trace tracebacklimit treq_sel
trigger trunc tuple tx_fifo txdone txpower type uctypes umount uname unhexlify uniform union unique_id unlink unpack
unpack_ctrl unpack_from unregister unsafe unsetenv update upper urandom value values version version_info wait
wait_done wake_on_ext0 wake_on_ext1 wake_on_gpio wake_on_touch wake_on_ulp wake_pins wake_reason weakref width word
wrap wrap_target write write_err write_pulses write_readinto writeblocks writechar writeto writeto_mem writevto zip
"""
VOCABULARY = frozenset(_WORDS.split())

# Every port has these in flash, from its `math` and `errno`, and they mean nothing to any other object.
_SPARE_WORDS = """
acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh degrees erf erfc exp expm1 fabs factorial floor fmod frexp
gamma isclose isfinite isinf isnan ldexp lgamma log10 log2 modf radians sin sinh sqrt tan tanh tau trunc
EACCES EADDRINUSE EAGAIN EALREADY EBADF ECONNABORTED ECONNREFUSED ECONNRESET EEXIST EHOSTUNREACH EINPROGRESS EINVAL EIO
EISDIR ENOBUFS ENODEV ENOENT ENOMEM ENOTCONN EOPNOTSUPP EPERM ETIMEDOUT
"""
SPARE_NAMES = tuple(_SPARE_WORDS.split())
