import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import type { FieldSpec, Problem } from "../../views";

/** The value of a date field that is half typed, or names a day that does not exist. The browser calls that empty. */
export const BAD_DATE = "(not a date)";
export const BAD_DATE_ADVICE = "is not a whole date, or there is no such day. Correct it, or clear it.";

interface Props {
  field: Omit<FieldSpec, "group">;
  value: string;
  problems?: Problem[];
  onChange: (value: string) => void;
}

function DateControl({ value, onChange, ...common }: Pick<Props, "value" | "onChange"> & { id: string }): VNode {
  const input = useRef<HTMLInputElement>(null);
  // Typing a part of a date fires no input event.
  function read({ type }: Event): void {
    const { value: date = "", validity } = input.current ?? {};
    const next = validity?.badInput ? BAD_DATE : date;
    if (next !== value && (next !== "" || value !== BAD_DATE || type !== "focusout")) onChange(next);
  }
  function clear(): void {
    if (input.current) input.current.value = "";
    input.current?.focus();
    onChange("");
  }
  const shown = value === BAD_DATE ? "" : value;
  return (
    <div class="with-button">
      <input {...common} ref={input} type="date" value={shown} onInput={read} onKeyUp={read} onFocusOut={read} />
      {value !== "" && (
        <button type="button" onClick={clear}>
          Clear
        </button>
      )}
    </div>
  );
}

function Control({ field, value, problems = [], onChange }: Props): VNode {
  const { path: id, kind, options, placeholder, isRequired } = field;
  const common = {
    id,
    "aria-invalid": problems.length > 0,
    "aria-describedby": `${id}-notes`,
    "aria-required": isRequired,
  };
  const onInput = ({ currentTarget }: { currentTarget: { value: string } }): void => onChange(currentTarget.value);
  if (kind === "checkbox") {
    return <input {...common} type="checkbox" checked={value !== ""} onChange={() => onChange(value ? "" : "on")} />;
  }
  if (kind === "date") return <DateControl {...common} value={value} onChange={onChange} />;
  if (options) {
    return (
      <select {...common} value={value || options[0]} onChange={onInput}>
        {[...new Set([...options, value || options[0]])].map((option) => (
          <option key={option}>{option}</option>
        ))}
      </select>
    );
  }
  const typed = { ...common, value, placeholder, onInput, spellcheck: false, autocapitalize: "off" as const };
  if (kind === "lines") return <textarea {...typed} rows={id === "json" ? 20 : id === "patch" ? 6 : 2} />;
  return <input {...typed} inputMode={kind === "number" ? "numeric" : "text"} autocomplete="off" />;
}

export function Field(props: Props): VNode {
  const { path, label, kind, hint, isRequired } = props.field;
  const { problems = [] } = props;
  return (
    <div class={`field ${kind ? `for-${kind}` : ""}`}>
      <label for={path}>
        {label}
        {isRequired && <small aria-hidden> required</small>}
      </label>
      <Control {...props} />
      <div id={`${path}-notes`} class="notes">
        {problems.map((problem) => (
          <p key={problem.path + problem.message} class="tinted bad">
            <code>{problem.path}</code> {problem.message}
          </p>
        ))}
        {hint && problems.length === 0 && <p class="hint">{hint}</p>}
      </div>
    </div>
  );
}
