export { tokenProblems } from "../components/clouds/checks";
