import type { VNode } from "preact";
import type { FieldSpec, Problem } from "../../views";

interface Props {
  field: FieldSpec;
  value: string;
  problems: Problem[];
  onChange: (value: string) => void;
}

function Control({ field, value, problems, onChange }: Props): VNode {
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
  if (options) {
    return (
      <select {...common} value={value || options[0]} onChange={onInput}>
        {options.map((option) => (
          <option key={option}>{option}</option>
        ))}
      </select>
    );
  }
  const typed = { ...common, value, placeholder, onInput, spellcheck: false, autocapitalize: "off" as const };
  if (kind === "lines") return <textarea {...typed} rows={id === "json" ? 20 : 2} />;
  if (kind === "date") return <input {...typed} type="date" />;
  return <input {...typed} inputMode={kind === "number" ? "numeric" : "text"} autocomplete="off" />;
}

export function Field(props: Props): VNode {
  const { path, label, kind, hint, isRequired } = props.field;
  return (
    <div class={`field ${kind ? `for-${kind}` : ""}`}>
      <label for={path}>
        {label}
        {isRequired && <small aria-hidden> required</small>}
      </label>
      <Control {...props} />
      <div id={`${path}-notes`} class="notes">
        {props.problems.map((problem) => (
          <p key={problem.path + problem.message} class="tinted bad">
            <code>{problem.path}</code> {problem.message}
          </p>
        ))}
        {hint && props.problems.length === 0 && <p class="hint">{hint}</p>}
      </div>
    </div>
  );
}
