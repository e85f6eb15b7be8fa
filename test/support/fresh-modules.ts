import { vi } from "vitest";

// In `test:quick` the files share a process, since packages take longer to load than most tests run. Our own modules start anew.
vi.resetModules();
