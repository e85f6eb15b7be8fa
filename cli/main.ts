#!/usr/bin/env node
import "../engine/lazy-loading";
import { main } from "./program";

main();
